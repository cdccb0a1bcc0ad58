"""Wires the tools service."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from pydantic import ValidationError

from cuecard.bus import Subscription
from cuecard.bus.rpc import serve_requests
from cuecard.concurrency.tasks import open_task_group, run_in_background
from cuecard.errors import UnavailableError
from cuecard.messages.base import EmptyResponse
from cuecard.messages.tools import CallTool, DropToolCall, EraseToolCall, ListTools
from cuecard.runtime.context import RunningService, Runtime
from cuecard_tools.executor import ToolExecutor
from cuecard_tools.registry import ToolRegistry


@asynccontextmanager
async def serve(runtime: Runtime) -> AsyncIterator[RunningService]:
    bus = runtime.bus
    async with ToolRegistry.open(runtime) as registry, open_task_group() as tasks:
        executor = ToolExecutor(runtime, tasks, registry.find_tool)

        async def cancel_dropped_calls(subscription: Subscription) -> None:
            async for delivery in subscription:
                with suppress(ValidationError, UnavailableError):
                    await executor.cancel_call(DropToolCall.decode(delivery.data).call)

        async def erase_call(request: EraseToolCall) -> EmptyResponse:
            await executor.cancel_call(request.call)
            return EmptyResponse()

        async def drain() -> None:
            while executor.running_tasks:
                await asyncio.wait(executor.running_tasks.values())

        async with (
            serve_requests(bus, ListTools, registry.list_tools),
            serve_requests(bus, CallTool, executor.call_tool),
            serve_requests(bus, EraseToolCall, erase_call),
            bus.subscribe(DropToolCall.topic) as drop_requests,
            run_in_background(cancel_dropped_calls(drop_requests)),
        ):
            yield RunningService("tools", drain=drain)
        for task in executor.running_tasks.values():
            task.cancel()
