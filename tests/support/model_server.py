"""An OpenAI-compatible server that can hang, or fail with an error that quotes its request."""

import asyncio
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from cuecard.runtime.http_server import get_listener_url, open_listener, serve_http

PRIVATE_WORD = "Zorblat"


def build_error_response(failure):
    error = {"message": f"Bad input: {PRIVATE_WORD}", "type": "server_error", "code": PRIVATE_WORD}
    if failure == "event":
        return build_event_stream({"error": error})
    if failure == "malformed":
        return build_event_stream({"choices": [PRIVATE_WORD], "usage": {"prompt_tokens": []}})
    if failure == "text":
        return Response(error["message"], 500)
    return JSONResponse({"error": error}, failure)


def build_event_stream(event):
    return Response(f"data: {json.dumps(event)}\n\n", media_type="text/event-stream")


@asynccontextmanager
async def serve_model(port=0):
    """Yield a server whose `failure` is None, an HTTP status, `event`, `malformed` or `text`."""
    server = SimpleNamespace(failure=None, is_responsive=asyncio.Event(), post_count=0)
    server.is_responsive.set()

    async def list_models(_):
        # Pings would keep alive a connection that was accepted while the server was stopping.
        return JSONResponse({"data": []}, headers={"Connection": "close"})

    async def handle_post(request):
        await request.body()
        server.post_count += 1
        await server.is_responsive.wait()
        if server.failure:
            return build_error_response(server.failure)
        if request.url.path.endswith("transcriptions"):
            return JSONResponse({"text": "Hello."})
        return build_event_stream({"choices": [{"delta": {"content": "Fine."}}]})

    routes = [Route("/models", list_models), Route("/{path:path}", handle_post, methods=["POST"])]
    with open_listener("127.0.0.1", port) as listener:
        server.url = get_listener_url(listener)
        async with serve_http(Starlette(routes=routes), listener):
            yield server
            server.is_responsive.set()
