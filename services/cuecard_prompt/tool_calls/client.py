"""Sends the requests of `prompt` to the `tools` service."""

import asyncio
from contextlib import suppress

from cuecard.bus import Bus
from cuecard.bus.rpc import publish_message, send_hedged_request, send_request
from cuecard.concurrency.tasks import TaskSpawner
from cuecard.errors import CuecardError, RequestError
from cuecard.messages.tools import (
    CallTool,
    DropToolCall,
    EraseToolCall,
    ListTools,
    ReportToolOutcome,
    ToolCall,
    ToolOutcome,
    ToolSpec,
)
from cuecard.observability.logging import log
from cuecard_prompt.conversation.effects import Updater
from cuecard_prompt.conversation.state import Conversation
from cuecard_prompt.conversation.transitions import record_outcome

CALL_TIMEOUT_SECONDS = 4
CALL_ATTEMPT_COUNT = 2  # The first timeout may expire because this process was suspended.
TOOL_CACHE_TTL_SECONDS = 5
LIST_TIMEOUT_SECONDS = 0.5
ERASE_TIMEOUT_SECONDS = 2


class ToolClient:
    """Lists tools, and dispatches and erases calls."""

    def __init__(self, bus: Bus, spawn: TaskSpawner) -> None:
        self._bus = bus
        self._spawn = spawn
        self._cached_tools: list[ToolSpec] = []
        self._cache_expires_at = 0.0

    async def list_tools(self) -> list[ToolSpec]:
        """Return the available tools, or [] while `tools` is down so that turns continue."""
        if (now := asyncio.get_running_loop().time()) >= self._cache_expires_at:
            tools = []
            with suppress(CuecardError):
                tools = (await send_request(self._bus, ListTools(), LIST_TIMEOUT_SECONDS)).tools
            self._cached_tools, self._cache_expires_at = tools, now + TOOL_CACHE_TTL_SECONDS
        return self._cached_tools

    def dispatch_call(self, state: Conversation, call: ToolCall, update: Updater) -> None:
        """Send `call` in the background. `tools` reports the outcome unless it has one already."""

        async def send_call() -> None:
            if outcome := await self._request_outcome(state, call):
                report = ReportToolOutcome(session=state.session.id, call=call.id, outcome=outcome)
                if outcome.status != "done":
                    log.warning("tool call failed", tool=call.tool, outcome=outcome.status)
                with suppress(CuecardError):  # The session has closed, or reconciliation retries.
                    await update(report.session, lambda old: record_outcome(old, report))

        self._spawn(send_call())

    async def erase_call(self, call: ToolCall) -> None:
        await publish_message(self._bus, DropToolCall(call=call.id))
        await send_request(self._bus, EraseToolCall(call=call.id), ERASE_TIMEOUT_SECONDS)

    async def _request_outcome(self, state: Conversation, call: ToolCall) -> ToolOutcome | None:
        if call.tool in state.session.agent.tools.never:
            return ToolOutcome(status="refused", error="agent.yaml forbids this tool")
        request = CallTool(call=call, session=state.session.id)
        for _ in range(CALL_ATTEMPT_COUNT):
            try:
                return (await send_hedged_request(self._bus, request, CALL_TIMEOUT_SECONDS)).outcome
            except RequestError as error:
                return ToolOutcome(status="refused", error=str(error))
            except CuecardError as error:
                cause = str(error)
        return ToolOutcome(status="failed", error=f"the tools service is down: {cause}")
