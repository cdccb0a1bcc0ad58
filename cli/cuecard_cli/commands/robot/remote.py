"""Runs `cuecard robot do`, `stop` and `reset` against a running server."""

import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from cuecard.errors import CuecardError, InvalidArgumentError, UnavailableError
from cuecard.ids import generate_id
from cuecard.messages.robot import PLANNING_TIMEOUT_SECONDS, Proposal, TaskStatus
from cuecard.settings import load_settings
from cuecard_cli.client.connections import send_rest_request
from cuecard_cli.output import print_notice, print_result

HEARTBEAT_INTERVAL_SECONDS = 0.2


class RobotRestClient:
    """Commands one robot over the REST API, and prints its progress."""

    def __init__(self, robot: str | None, *, as_json: bool) -> None:
        self._settings = load_settings()
        self._robot = robot or self._settings.robot
        self._as_json = as_json

    def run_task(self, request: dict[str, str], *, dry_run: bool) -> None:
        task_id = generate_id("task")
        response = self._send_request(
            f"tasks/{task_id}", request, "PUT", timeout=PLANNING_TIMEOUT_SECONDS + 10
        )
        proposal = Proposal.model_validate(response)
        if self._as_json or proposal.plan:
            print_result(
                _format_proposal(proposal), {"task": task_id, **response}, as_json=self._as_json
            )
        for rejection in [] if self._as_json else proposal.rejections:
            print_notice(f"Sent back to the model: {rejection}")
        if proposal.plan is None:
            raise InvalidArgumentError(proposal.say or "That is not a task for the robot.")
        if not dry_run:
            try:
                self._start_and_monitor_task(task_id)
            except KeyboardInterrupt:
                self.stop_robot()
                raise

    def stop_robot(self) -> None:
        has_warned = False
        while True:
            try:
                status = self._send_request("stop")
                break
            except UnavailableError as error:
                if not has_warned:
                    print_notice(f"{error} Trying until it answers; Ctrl-C gives up.")
                has_warned = True
                time.sleep(HEARTBEAT_INTERVAL_SECONDS)
        print_result(
            f"{self._robot} is stopped until `cuecard robot reset`.", status, as_json=self._as_json
        )

    def reset_robot(self, *, world: bool) -> None:
        status = self._send_request(f"reset?world={world}")
        print_result(f"{self._robot} is ready for a task.", status, as_json=self._as_json)

    def _start_and_monitor_task(self, task_id: str) -> None:
        status, last_message = (
            TaskStatus.model_validate(self._send_request(f"tasks/{task_id}/start")),
            "",
        )
        while status.state == "running":
            time.sleep(HEARTBEAT_INTERVAL_SECONDS)
            status = TaskStatus.model_validate(self._send_request(f"tasks/{task_id}/heartbeat"))
            is_failure = status.state not in ("running", "done") and not self._as_json
            if status.news != last_message and not is_failure:
                print_result(
                    last_message := status.news, status.model_dump(), as_json=self._as_json
                )
        if status.state != "done":
            raise CuecardError(status.news)

    def _send_request(
        self, path: str, body: object = None, method: str = "POST", timeout: float = 5
    ) -> Any:
        path = f"robots/{quote(self._robot, safe='')}/{path}"
        return send_rest_request(self._settings, path, body, method, timeout=timeout)


def _format_proposal(proposal: Proposal) -> str:
    lines = [proposal.code] if proposal.code else []
    for index, step in enumerate(proposal.plan.steps if proposal.plan else ()):
        lines.append(f"{index + 1}. {step}")
        with suppress(IndexError):
            lines += [
                f"     {score.likelihood:.2f} x {score.affordance:.2f}  {score.step}"
                for score in proposal.scores[index]
            ]
    return "\n".join([*lines, proposal.say])
