"""A local HTTP server that acts as a tool or moderation endpoint."""

import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from cuecard.runtime.http_server import get_listener_url, open_listener, serve_http


@asynccontextmanager
async def serve_endpoint():
    """Record each request, and return `build_response(body)` once `response_allowed` is set."""
    server = SimpleNamespace(requests=asyncio.Queue(), response_allowed=asyncio.Event(), status=200)
    server.build_response = lambda body: body
    server.response_allowed.set()

    async def handle_request(request):
        body = await request.json() if request.method == "POST" else dict(request.query_params)
        server.requests.put_nowait((body, request.headers))
        await server.response_allowed.wait()
        return JSONResponse(server.build_response(body), server.status)

    app = Starlette(routes=[Route("/{path:path}", handle_request, methods=["GET", "POST"])])
    with open_listener("127.0.0.1", 0) as listener:
        server.url = get_listener_url(listener)
        async with serve_http(app, listener):
            yield server
            server.response_allowed.set()
