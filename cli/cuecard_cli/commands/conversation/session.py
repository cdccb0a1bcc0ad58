"""Opens a session, and prints its turns as they finish."""

import asyncio
import base64
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import NoReturn

from cuecard.concurrency.tasks import (
    run_in_background,
    run_in_daemon_thread,
    run_until_first_completes,
)
from cuecard.errors import CuecardError
from cuecard.settings import load_settings
from cuecard_cli.client.connections import RealtimeClient, RealtimeEvent, open_realtime
from cuecard_cli.output import print_notice, print_result

IDLE_TIMEOUT_SECONDS = 1.0
type EventObserver = Callable[[RealtimeEvent], None]


class ConversationSession:
    """Tracks a session's state from its server events, and prints each turn."""

    def __init__(self, client: RealtimeClient, session_id: str, *, as_json: bool) -> None:
        self.client = client
        self.reply_finished = asyncio.Event()
        self.first_frame_processed = asyncio.Event()
        self.has_robot = self.is_robot_busy = False
        self.is_user_speaking = self.is_replying = self.is_user_recognized = False
        self.turn_count = 0
        self.audio = bytearray()
        self._activity_changed = asyncio.Event()
        self._session_id = session_id
        self._as_json = as_json
        self._pending_transcript: str | None = None
        self._latency_seconds: float | None = None

    @property
    def is_busy(self) -> bool:
        return self.is_user_speaking or self.is_replying or self.is_robot_busy

    async def receive_events(self, observer: EventObserver | None) -> NoReturn:
        """Process server events. Without an `observer`, an error event raises `CuecardError`."""
        while True:
            event, was_busy = await self.client.receive(), self.is_busy
            (observer or _raise_on_error)(event)
            match event["type"]:
                case "input_audio_buffer.speech_started":
                    self.is_user_speaking = True
                case "input_audio_buffer.speech_stopped":
                    self.is_user_speaking = False
                case "conversation.item.deleted":
                    self._pending_transcript = None
                case "conversation.item.input_audio_transcription.completed":
                    self.flush_user_transcript()
                    self._pending_transcript = event["transcript"]
                    self.turn_count += 1
                case "response.created":
                    self.is_replying = True
                case "cuecard.timing":
                    self._latency_seconds = round(event["seconds"], 3)
                case "response.output_audio.delta" if not observer:
                    self.audio += base64.b64decode(event["delta"])
                case "response.done":
                    self.is_replying = False
                    if event["response"]["status"] == "completed":
                        part = event["response"]["output"][0]["content"][0]
                        self.flush_user_transcript()
                        self._print_turn(
                            "assistant", part.get("text") or part.get("transcript", "")
                        )
                        # With metadata, a reply with a tool's result follows.
                        self.is_replying = "metadata" in event["response"]
                        if not self.is_replying:
                            self.reply_finished.set()
                case "session.created":
                    print_notice("Reconnected after a drop. Repeat anything that had no answer.")
                    self.is_user_speaking = self.is_replying = False
                    self.reply_finished.set()
                case "error":
                    print_notice(event["error"]["message"])
                case "cuecard.scenario":
                    self.has_robot |= event["robot"]
                case "cuecard.notice":
                    print_notice(event["message"])
                    self.first_frame_processed.set()
                case "cuecard.visit":
                    print_notice(
                        f"Now with {event['user'] or 'a stranger'}, scenario {event['scenario']}"
                    )
                    self.is_user_recognized = bool(event["user"])
                    self.reply_finished.clear()
                case "cuecard.robot.status":
                    self.is_robot_busy = event["task"]["state"] == "running"
                    if self.is_robot_busy:
                        await self.client.send("cuecard.robot.heartbeat")
                case "cuecard.presence":
                    self.first_frame_processed.set()
            if self.is_busy != was_busy:
                self._activity_changed.set()

    async def wait_for_robot_task(self) -> None:
        """Wait until the robot and the agent are idle, since disconnecting would end a task.

        A task starts just after its spoken confirmation, and its outcome is spoken after it ends.
        """
        with suppress(TimeoutError):
            while self.has_robot:
                self._activity_changed.clear()
                async with asyncio.timeout(None if self.is_busy else IDLE_TIMEOUT_SECONDS):
                    await self._activity_changed.wait()

    def flush_user_transcript(self) -> None:
        if self._pending_transcript is not None:
            self._print_turn("user", self._pending_transcript)
            self._pending_transcript = None

    def _print_turn(self, role: str, text: str) -> None:
        fields: RealtimeEvent = {"session": self._session_id, "role": role, "text": text}
        line = f"{'you' if role == 'user' else 'agent'}: {text}"
        if role == "assistant" and self._latency_seconds is not None:
            fields["voice_to_voice_seconds"], self._latency_seconds = self._latency_seconds, None
        print_result(line, fields, as_json=self._as_json)


def _raise_on_error(event: RealtimeEvent) -> RealtimeEvent:
    if event["type"] == "error":
        raise CuecardError(event["error"]["message"])
    return event


@asynccontextmanager
async def open_conversation(
    observer: EventObserver | None, *, as_json: bool, camera: str | None = None, **query: str | None
) -> AsyncIterator[ConversationSession]:
    """Open a session. Without an `observer`, wait for the greeting before yielding.

    With a `camera`, that includes the greeting of a user who is in view.
    """
    if camera:
        # OpenCV is slow to import.
        from cuecard_cli.devices.camera import open_camera, stream_frames

        frames = open_camera(camera)
    async with open_realtime(load_settings(), events="cuecard", resume="new", **query) as client:
        session_id = _raise_on_error(await client.receive())["session"]["id"]
        scenario_event = await client.receive()
        print_notice(f"Session {session_id}, scenario {scenario_event['scenario']}")
        session = ConversationSession(client, session_id, as_json=as_json)
        session.has_robot = scenario_event["robot"]
        camera_jobs = [stream_frames(frames, client)] if camera else []
        async with run_in_background(session.receive_events(observer), *camera_jobs) as tasks:
            if camera and not observer:
                await run_until_first_completes(
                    session.first_frame_processed.wait(), asyncio.wait(tasks[1:])
                )
            if (scenario_event["greets"] or session.is_user_recognized) and not observer:
                await session.reply_finished.wait()
            yield session


async def read_stdin_lines() -> AsyncIterator[str]:
    # Unbuffered, because a thread that holds the buffer's lock would stop Python from exiting.
    with open(sys.stdin.fileno(), "rb", 0, closefd=False) as stdin:  # noqa: ASYNC230
        while line := await run_in_daemon_thread(stdin.readline):
            yield line.decode("utf-8-sig", "replace").strip()
