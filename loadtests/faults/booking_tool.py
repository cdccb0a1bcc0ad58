"""A tool with a side effect: an HTTP endpoint that counts requests, and a scenario that uses it."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from cuecard.runtime.http_server import get_listener_url, open_listener, serve_http

TOOL_TIMEOUT_SECONDS = 20
BOOKED_LINE = "It is booked."
NOT_BOOKED_LINE = "That did not work."


class BookingTool:
    """Counts requests by booking name, and blocks each until `response_allowed` is set."""

    def __init__(self, url: str) -> None:
        self._url = url
        self.request_counts: Counter[str] = Counter()
        self.request_received: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)
        self.response_allowed: defaultdict[str, asyncio.Event] = defaultdict(asyncio.Event)

    @property
    def tools_config(self) -> dict[str, Any]:
        tool = {
            "url": f"{self._url}/book",
            "description": "Books.",
            "seconds": TOOL_TIMEOUT_SECONDS,
        }
        parameters = {"properties": {"name": {"type": "string"}}}
        return {"http": {"book": tool | {"parameters": parameters}}}

    async def handle_booking(self, request: Request) -> JSONResponse:
        name = (await request.json())["name"]
        self.request_counts[name] += 1
        self.request_received[name].set()
        await self.response_allowed[name].wait()
        return JSONResponse({"table": 1})


def build_booking_scenario(name: str) -> dict[str, Any]:
    call = {"tool": "book", "with": {"name": name}, "on_failure": "sorry"}
    stages = [
        {"name": "booking", "call": call, "save": "booking"},
        {"name": "booked", "say": BOOKED_LINE, "next": "end"},
        {"name": "sorry", "say": NOT_BOOKED_LINE},
    ]
    return {"name": "booking", "instructions": "Book a table.", "stages": stages}


@asynccontextmanager
async def serve_booking_tool() -> AsyncIterator[BookingTool]:
    with open_listener("127.0.0.1", 0) as listener:
        booking_tool = BookingTool(get_listener_url(listener))
        app = Starlette(routes=[Route("/book", booking_tool.handle_booking, methods=["POST"])])
        async with serve_http(app, listener):
            yield booking_tool
            for event in booking_tool.response_allowed.values():
                event.set()
