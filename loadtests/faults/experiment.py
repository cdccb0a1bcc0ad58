"""Injects one fault during a reply, a tool call and a robot task, and checks the recovery."""

import asyncio
import base64
from contextlib import AsyncExitStack
from itertools import cycle
from pathlib import Path

from cuecard.concurrency.tasks import run_in_background
from loadtests.faults import recovery
from loadtests.faults.booking_tool import build_booking_scenario
from loadtests.faults.deployment import (
    IMAGE_TIMEOUT_SECONDS,
    WAIT_TIMEOUT_SECONDS,
    Deployment,
    wait_until,
)
from loadtests.faults.injection import (
    SERVER_NAMES,
    FaultSpec,
    InjectFault,
    resume_frozen_replica,
    stop_replica,
    wait_until_warm,
)
from loadtests.faults.invariants import ExperimentResult, check_enrollments, check_history
from loadtests.faults.robot_task import RobotTaskProbe
from testkit.clients.conversation_client import ConversationClient, open_conversation_client
from testkit.datasets.faces import render_camera_frame
from testkit.harness.cluster import ReplicaProcess

ENROLLMENT_TARGETS = ("vision", "redis")
TOOL_CALL_TARGETS = ("prompt", "tools")
SESSION_TARGETS = ("web", "audio", "gateway", "vision", "avatar")
FRAME_INTERVAL_SECONDS = 0.2


class FaultExperiment:
    """Runs the experiment for one `FaultSpec`.

    The target replica is its service's only one until it owns the work. A standby starts after
    that.
    """

    _client: ConversationClient
    _booking_client: ConversationClient

    def __init__(self, deployment: Deployment, spec: FaultSpec, result: ExperimentResult) -> None:
        self._deployment, self._spec, self._result = deployment, spec, result
        self._name, self._target = spec.name, spec.target
        self._robot_task = RobotTaskProbe(deployment, spec.name)

    async def run(self) -> None:
        target_replica = next(iter(self._deployment.cluster.get_replicas(self._target)), None)
        try:
            async with AsyncExitStack() as stack:
                inject_fault = await stack.enter_async_context(
                    self._spec.prepare_fault(
                        self._deployment.cluster, target_replica, self._deployment.directory
                    )
                )
                await self._start_workload(stack, target_replica)
                await self._inject_and_measure(target_replica, inject_fault)
                await self._check_invariants()
        finally:
            if target_replica and len(self._deployment.cluster.get_replicas(self._target)) > 1:
                exit_code = await stop_replica(target_replica)
                self._result.require(exit_code == 0, f"the resumed replica exited with {exit_code}")

    async def _start_workload(
        self, stack: AsyncExitStack, target_replica: ReplicaProcess | None
    ) -> None:
        deployment, enter, user = self._deployment, stack.enter_async_context, self._name
        if self._target in ENROLLMENT_TARGETS:
            await deployment.enroll_user(user)
        self._client = await enter(
            open_conversation_client(deployment.url, user=user, avatar="true")
        )
        self._booking_client = await enter(open_conversation_client(deployment.url))
        if self._target == "vision":
            await enter(
                run_in_background(self._stream_camera(deployment.enrolled[user] / "smiling.jpg"))
            )
            async with asyncio.timeout(IMAGE_TIMEOUT_SECONDS):
                while not self._client.event_counts["cuecard.presence"]:
                    await self._client.wait_for_next_event("cuecard.presence")
        first_exchange = await self._client.run_text_turn("Typed before the fault")
        self._result.require(first_exchange.reply, "the turn before the fault had no reply")
        if first_exchange.first_audio_at:
            self._result.measurements["undisturbed"] = round(
                first_exchange.first_audio_at - first_exchange.started_at, 2
            )
        if self._target in TOOL_CALL_TARGETS:
            await self._start_booking()
        if target_replica:
            await asyncio.to_thread(deployment.cluster.start_replicas, self._target)
            await wait_until_warm(deployment.cluster.get_replicas(self._target)[-1])
        if self._target not in TOOL_CALL_TARGETS:
            await self._start_booking()
        if target_replica and self._target in SESSION_TARGETS:
            session_count = await asyncio.to_thread(target_replica.read_metric, "cuecard_sessions")
            self._result.require(session_count, "the target replica did not own the session")
        await deployment.change_scenario(
            self._client.session_id, {"name": self._name, "instructions": "Be brief."}
        )
        await self._robot_task.start()
        await enter(run_in_background(self._robot_task.send_heartbeats()))

    async def _start_booking(self) -> None:
        await self._deployment.change_scenario(
            self._booking_client.session_id, build_booking_scenario(self._name)
        )
        async with asyncio.timeout(WAIT_TIMEOUT_SECONDS):
            await self._deployment.booking_tool.request_received[self._name].wait()

    async def _stream_camera(self, image_path: Path) -> None:
        frames = [render_camera_frame([(image_path, left, 440)], left) for left in (80, 100, 120)]
        for image in cycle([base64.b64encode(frame).decode() for frame in frames]):
            await self._client.realtime.send("cuecard.camera.frame", image=image)
            await asyncio.sleep(FRAME_INTERVAL_SECONDS)

    async def _inject_and_measure(
        self, target_replica: ReplicaProcess | None, inject_fault: InjectFault
    ) -> None:
        deployment, client, result = self._deployment, self._client, self._result
        exchange = await client.start_text_turn("Typed just before the fault")
        task = (await self._robot_task.get_status())["task"]
        result.require(exchange.is_playing, "the fault did not occur during a reply")
        result.require(task["state"] == "running", f"the robot was not moving: {task['news']}")
        replaced_at = await inject_fault()
        deployment.booking_tool.response_allowed[self._name].set()
        answered_at, recovered_at = await asyncio.gather(
            recovery.wait_for_reply(client),
            recovery.wait_for_service(deployment, self._target, client, self._name),
        )
        result.require(answered_at, "no typed turn was answered after the fault")
        result.require(recovered_at, f"{self._target} did not recover")
        if answered_at and recovered_at:
            result.seconds = round(max(answered_at, recovered_at) - replaced_at, 2)
            result.measurements["typed_turn_answered"] = round(answered_at - replaced_at, 2)
        await self._check_voice_turn("after the fault")
        if target_replica and self._spec.kind == "freeze":
            await resume_frozen_replica(target_replica, replaced_at)
            exchange = await client.run_text_turn("Typed after SIGCONT")
            result.require(exchange.reply, "no typed turn was answered after SIGCONT")
            await self._check_voice_turn("after SIGCONT")

    async def _check_voice_turn(self, phase: str) -> None:
        client, require = self._client, self._result.require
        timeline_count = client.event_counts["cuecard.avatar.timeline"]
        exchange = await client.run_voice_turn(next(self._deployment.clips))
        require(exchange.is_answered, f"no spoken turn was answered {phase}")
        require(
            client.event_counts["cuecard.avatar.timeline"] > timeline_count,
            f"no avatar timeline arrived {phase}",
        )

    async def _check_invariants(self) -> None:
        deployment, result = self._deployment, self._result
        await check_history(deployment, self._client, result)
        await check_enrollments(deployment, result)
        session_view = await deployment.send_request("GET", f"/sessions/{self._client.session_id}")
        result.require(session_view["scenario"] == self._name, "the scenario change is lost")
        result.violations += await self._robot_task.find_violations(
            was_taken_over=self._target == "robot"
        )
        await self._check_booking()
        if self._target in SERVER_NAMES:  # A change also needs JetStream, which a turn does not.
            await deployment.change_scenario(
                self._client.session_id, {"name": "afterwards", "instructions": "Go on."}
            )
        result.measurements |= {
            "robot_task": (await self._robot_task.get_status())["task"]["state"],
            "replies_lost": self._client.event_counts["reply_failed"],
            "resumptions": self._client.event_counts["session.created"] - 1,
        }

    async def _check_booking(self) -> None:
        deployment = self._deployment
        result = self._result
        path = f"/sessions/{self._booking_client.session_id}"

        async def has_ended() -> bool:
            return bool((await deployment.send_request("GET", path))["finished"])

        result.require(await wait_until(has_ended), "the tool call never finished")
        is_booked = "booking" in (await deployment.send_request("GET", path))["variables"]
        # Only the replica that made the request could have received its response.
        result.require(is_booked or self._target == "tools", "the tool's result is lost")
        for name in (self._name, f"after-{self._name}"):
            result.require(
                deployment.booking_tool.request_counts[name] <= 1, "a tool was called twice"
            )
        result.measurements |= {
            "tool_requests": deployment.booking_tool.request_counts[self._name],
            "tool_result_stored": is_booked,
            "last_words_on_the_tool": self._booking_client.last_reply_text,
        }
