"""A ROS action client whose goals can always be canceled.

rosbridge reads nothing more from a connection until that connection's goal ends, and a goal
outlives its connection. Cancel requests therefore use a separate connection.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cuecard.errors import UnavailableError
from cuecard.observability.logging import log
from cuecard_robot.drivers.nav2.rosbridge_client import (
    MessageCallback,
    RosbridgeConnection,
    RosbridgeMessage,
    build_disconnected_error,
)

SUCCEEDED = 4
CANCELED = 5
ABORTED = 6


@dataclass(frozen=True)
class ActionTimeouts:
    """The timeouts and retry intervals of the action client."""

    acceptance_seconds: float = 3
    """This limits the wait for a goal's first message, because a rejected goal gets none."""
    feedback_seconds: float = 1
    segment_seconds: float = 30
    cancel_response_seconds: float = 1
    """This limits the wait for the response to one cancel request."""
    halt_seconds: float = 5
    cancel_retry_seconds: float = 0.05
    """The interval between cancel requests."""
    grace_period_seconds: float = 0.3
    """The time for an untracked goal, whose result will not arrive, to appear or halt."""
    reconnect_seconds: float = 0.5


@dataclass(eq=False)
class GoalHandle:
    """Tracks a goal that has been sent."""

    action: str
    connection: RosbridgeConnection
    sent_at: float
    accepted: bool = False
    result: asyncio.Future[RosbridgeMessage] = field(default_factory=asyncio.Future)


class ActionClient:
    """Sends goals on one rosbridge connection, and cancels them on another."""

    def __init__(self, url: str, action_names: Sequence[str], timeouts: ActionTimeouts) -> None:
        """No goal is sent unless the first of `action_names` responds to a cancel request."""
        self._url = url
        self._action_names = list(dict.fromkeys(action_names))
        self._timeouts = timeouts
        self._clock = asyncio.get_running_loop().time
        self._cancel_connection: RosbridgeConnection | None = None
        self._goal_connection: RosbridgeConnection | None = None
        self._grace_period_ends_at = 0.0
        self._last_failure: str | None = None
        self.active_goals: set[GoalHandle] = set()

    @property
    def goal_connection(self) -> RosbridgeConnection:
        self._require_connected(self._cancel_connection)
        return self._require_connected(self._goal_connection)

    def check_connection(self) -> None:
        """Raise `UnavailableError`, with the last attempt's cause, unless goals can be sent."""
        try:
            _ = self.goal_connection
        except UnavailableError as error:
            raise UnavailableError(self._last_failure or str(error)) from None

    async def maintain_connections(
        self, subscribe: Callable[[RosbridgeConnection], Awaitable[None]]
    ) -> None:
        while True:
            try:
                async with RosbridgeConnection.open(self._url) as self._cancel_connection:
                    while True:
                        self._restart_grace_period()
                        await self.halt()
                        await self._run_goal_connection(self._cancel_connection, subscribe)
                        self._last_failure = None
            except UnavailableError as error:
                if self._last_failure != str(error):
                    self._last_failure = str(error)
                    log.warning("rosbridge connection failed", cause=str(error))
            await asyncio.sleep(self._timeouts.reconnect_seconds)

    async def send_goal(
        self, action: str, action_type: str, args: Any, on_feedback: MessageCallback
    ) -> GoalHandle:
        goal = GoalHandle(action, self.goal_connection, self._clock())

        def on_message(message: RosbridgeMessage) -> None:
            if message.op == "action_feedback":
                goal.accepted = True
                on_feedback(message)
            elif message.op == "action_result":
                self.active_goals.discard(goal)
                goal.result.set_result(message)

        self.active_goals.add(goal)
        await goal.connection.send_goal(action, action_type, args, on_message)
        return goal

    async def require_cancellable(self, action: str) -> None:
        if await self._cancel_goals(action) is None:
            raise build_uncancellable_error(action)
        if action not in self._action_names:
            self._action_names.append(action)

    async def halt(self) -> None:
        halt_seconds = self._timeouts.halt_seconds
        deadline = self._clock() + halt_seconds
        while True:
            active_actions = {goal.action for goal in self.active_goals}
            # Cancel this client's goals first, because an absent server may delay later calls.
            names = sorted(self._action_names, key=lambda name: name not in active_actions)
            cancel_counts = dict(zip(names, await self._cancel_actions(names), strict=True))
            for name, cancel_count in cancel_counts.items():
                self._apply_cancel_result(
                    name, cancel_count, has_active_goal=name in active_actions
                )
            if not self.active_goals and cancel_counts[self._action_names[0]] is None:
                raise build_uncancellable_error(self._action_names[0])
            if not self.active_goals and self._clock() >= self._grace_period_ends_at:
                return
            if self._clock() > deadline:
                # The action server may have died, and then only a new connection accepts goals.
                for goal in self.active_goals:
                    goal.connection.mark_closed()
                raise UnavailableError(f"the halt was not confirmed in {halt_seconds} s")
            await asyncio.sleep(self._timeouts.cancel_retry_seconds)

    async def _run_goal_connection(
        self,
        cancel_connection: RosbridgeConnection,
        subscribe: Callable[[RosbridgeConnection], Awaitable[None]],
    ) -> None:
        async with RosbridgeConnection.open(self._url) as connection:
            await subscribe(connection)
            self._goal_connection = connection
            try:
                await cancel_connection.wait_for_any(connection.closed)
            finally:
                connection.mark_closed()
                self.active_goals.clear()
                self._restart_grace_period()

    def _apply_cancel_result(
        self, action: str, cancel_count: int | None, *, has_active_goal: bool
    ) -> None:
        goals = [goal for goal in self.active_goals if goal.action == action]
        if cancel_count and cancel_count > has_active_goal:
            self._restart_grace_period()
        for goal in goals:
            goal.accepted |= bool(cancel_count)
            is_overdue = self._clock() > goal.sent_at + self._timeouts.acceptance_seconds
            if cancel_count == 0 and is_overdue and not goal.accepted:
                # The goal was rejected, and its connection may block forever on a result.
                self.active_goals.discard(goal)
                goal.connection.mark_closed()

    def _restart_grace_period(self) -> None:
        self._grace_period_ends_at = self._clock() + self._timeouts.grace_period_seconds

    async def _cancel_actions(self, names: Sequence[str]) -> list[int | None]:
        async def try_cancel_goals(name: str) -> int | None:
            with suppress(UnavailableError):
                return await self._cancel_goals(name)
            return None

        cancel_counts = await asyncio.gather(*map(try_cancel_goals, names))
        self._require_connected(self._cancel_connection)
        return cancel_counts

    async def _cancel_goals(self, action: str) -> int | None:
        """Return how many goals, of any client, are being canceled, or None on no response."""
        message = await self._require_connected(self._cancel_connection).call_service(
            f"{action}/_action/cancel_goal",
            "action_msgs/srv/CancelGoal",
            self._timeouts.cancel_response_seconds,
        )
        if message is None or not isinstance(message.values, dict):
            return None
        return len(message.values.get("goals_canceling") or ())

    def _require_connected(self, connection: RosbridgeConnection | None) -> RosbridgeConnection:
        if connection is None or connection.closed.done():
            raise build_disconnected_error(self._url)
        return connection


def build_uncancellable_error(action: str) -> UnavailableError:
    return UnavailableError(f"{action} does not respond to cancel_goal; is its server running?")


def describe_failure(action: str, message: RosbridgeMessage) -> str:
    """Return the error message for a result other than success."""
    if not message.result:
        return f"rosbridge could not run {action}: {str(message.values)[:200]}"
    verb = {CANCELED: "was cancelled", ABORTED: "was aborted"}.get(message.status)
    reason = message.values.get("error_msg") if isinstance(message.values, dict) else None
    outcome = f"{action} {verb or f'ended with status {message.status}'}"
    return f"{outcome}: {str(reason)[:200]}" if reason else outcome
