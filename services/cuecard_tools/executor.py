"""Runs each tool call at most once, and records exactly one outcome for it.

The stored record arbitrates: the replica that creates it runs the tool, and the first outcome that
is written is final.
"""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_fixed

from cuecard.bus.rpc import send_hedged_request
from cuecard.errors import CuecardError, UnavailableError
from cuecard.ids import generate_id
from cuecard.messages.tools import (
    CallTool,
    ReportToolOutcome,
    ToolCall,
    ToolCallStatus,
    ToolOutcome,
)
from cuecard.observability.logging import log
from cuecard.observability.metrics import TOOL_CALLS, TOOL_SECONDS
from cuecard.runtime.context import Runtime
from cuecard.store import Record, load_record, save_record
from cuecard_tools.types import MAX_RESULT_BYTES, Tool

RECORD_TTL_SECONDS = 3600
STORE_RETRY_DELAY_SECONDS = 0.2
STORE_TIMEOUT_SECONDS = 60
REPORT_TIMEOUT_SECONDS = 2
DEADLINE_GRACE_SECONDS = 2
MAX_CONCURRENT_CALLS = 256
CANCELLED_OUTCOME = ToolOutcome(status="cancelled")
REPLICA_LOST_OUTCOME = ToolOutcome(
    status="timed_out", error="the replica that ran the call stored no outcome by its deadline"
)


class CallRecord(Record):
    """The stored state of a tool call. `deadline` is in Unix time."""

    kind = "call"

    owner: str = ""
    deadline: float = 0
    outcome: ToolOutcome | None = None


class ToolExecutor:
    """Starts, reports and cancels the tool calls of one replica."""

    def __init__(
        self, runtime: Runtime, tasks: asyncio.TaskGroup, find_tool: Callable[[str], Tool | None]
    ) -> None:
        self._bus, self._store, self._clock = runtime.bus, runtime.store, runtime.clock
        self._tasks = tasks
        self._find_tool = find_tool
        self.running_tasks: dict[str, asyncio.Task[None]] = {}

    async def call_tool(self, request: CallTool) -> ToolCallStatus:
        """Start the call unless it has a record, and return its status without waiting."""
        call_id = request.call.id
        if (record := await load_record(self._store, CallRecord, call_id)) is None:
            return ToolCallStatus(outcome=await self._start_call(request))
        if record.outcome is None and self._clock.now() > record.deadline:
            return ToolCallStatus(outcome=await self._record_outcome(call_id, REPLICA_LOST_OUTCOME))
        return ToolCallStatus(outcome=record.outcome)

    async def cancel_call(self, call_id: str) -> None:
        """Cancel a call and erase its result. Its record stays, so it cannot run again."""
        if task := self.running_tasks.get(call_id):
            task.cancel()
        if (outcome := await self._record_outcome(call_id, CANCELLED_OUTCOME)).result is not None:
            erased_record = CallRecord(outcome=outcome.model_copy(update={"result": None}))
            await self._store.put(
                CallRecord.build_key(call_id), erased_record.encode(), ttl=RECORD_TTL_SECONDS
            )

    async def _start_call(self, request: CallTool) -> ToolOutcome | None:
        """Claim the call and run it in the background, or return why it cannot run."""
        if len(self.running_tasks) >= MAX_CONCURRENT_CALLS:
            raise UnavailableError(
                f"the tools service is at its limit of {MAX_CONCURRENT_CALLS} calls"
            )
        call, now = request.call, self._clock.now()
        if call.made_at and now - call.made_at > RECORD_TTL_SECONDS / 2:
            # It may have run already, and its record may have expired.
            return await self._record_outcome(call.id, CANCELLED_OUTCOME)
        tool = self._find_tool(call.tool)
        error = _find_argument_error(tool, call) if tool else f"there is no tool '{call.tool}'"
        if tool is None or error:
            return await self._record_outcome(call.id, ToolOutcome(status="refused", error=error))
        deadline = now + tool.timeout_seconds + DEADLINE_GRACE_SECONDS
        record = CallRecord(owner=generate_id("o"), deadline=deadline)
        if await save_record(self._store, call.id, record, RECORD_TTL_SECONDS):
            task = self._tasks.create_task(self._run_call(tool, call, request.session))
            self.running_tasks[call.id] = task
            task.add_done_callback(lambda _: self.running_tasks.pop(call.id))
        return None

    async def _run_call(self, tool: Tool, call: ToolCall, session: str | None) -> None:
        with TOOL_SECONDS.labels(tool.spec.name).time():
            outcome = await _invoke_tool(tool, call)
        if outcome.status != "done":
            log.warning("tool call failed", session=session, tool=call.tool, outcome=outcome.status)
        # If the report is lost, the next `CallTool` finds the outcome in the record.
        with suppress(CuecardError):
            outcome = await AsyncRetrying(
                retry=retry_if_exception_type(UnavailableError),
                wait=wait_fixed(STORE_RETRY_DELAY_SECONDS),
                stop=stop_after_delay(STORE_TIMEOUT_SECONDS),
                reraise=True,
            )(self._record_outcome, call.id, outcome)
            if session:
                report = ReportToolOutcome(session=session, call=call.id, outcome=outcome)
                await send_hedged_request(self._bus, report, REPORT_TIMEOUT_SECONDS)

    async def _record_outcome(self, call_id: str, outcome: ToolOutcome) -> ToolOutcome:
        while True:
            record = await load_record(self._store, CallRecord, call_id) or CallRecord()
            if record.outcome:
                return record.outcome
            record.outcome, record.owner = outcome, generate_id("o")
            if await save_record(self._store, call_id, record, RECORD_TTL_SECONDS):
                TOOL_CALLS.labels(outcome.status).inc()
                return outcome


def _find_argument_error(tool: Tool, call: ToolCall) -> str:
    try:
        # An empty registry prevents a schema's `$ref` from being fetched over the network.
        validator = Draft202012Validator(tool.spec.parameters, registry=Registry())
        violation = best_match(validator.iter_errors(call.arguments))
    except Exception as error:
        return f"the tool's schema cannot be used ({type(error).__name__})"
    return f"{violation.json_path}: {violation.message[-300:]}" if violation else ""


async def _invoke_tool(tool: Tool, call: ToolCall) -> ToolOutcome:
    try:
        async with asyncio.timeout(tool.timeout_seconds):
            result = await tool.run(call.arguments, call.id)
        if len(json.dumps(result, ensure_ascii=False, allow_nan=False).encode()) > MAX_RESULT_BYTES:
            raise CuecardError(f"the result is over {MAX_RESULT_BYTES // 1024} KiB")
    except TimeoutError:
        return ToolOutcome(
            status="timed_out", error=f"no response within {tool.timeout_seconds:g} s"
        )
    except CuecardError as error:
        return ToolOutcome(status="failed", error=str(error))
    except Exception as error:  # A third-party tool can raise any exception.
        log.warning("tool failed", tool=call.tool, cause=type(error).__name__)
        return ToolOutcome(status="failed", error=type(error).__name__)
    return ToolOutcome(status="done", result=result)
