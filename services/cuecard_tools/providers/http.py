"""Exposes an HTTP endpoint as a tool."""

import json
from typing import Any

import httpx2

from cuecard.errors import CuecardError
from cuecard.messages.tools import ToolSpec
from cuecard_tools.config import HttpEndpoint
from cuecard_tools.types import MAX_RESULT_BYTES, Tool, ToolArguments


def create_http_tool(name: str, endpoint: HttpEndpoint, http_client: httpx2.AsyncClient) -> Tool:
    async def call_endpoint(arguments: ToolArguments, call_id: str) -> Any:
        url, body = httpx2.URL(endpoint.url), bytearray()
        if endpoint.method == "GET":  # The configured query overrides the arguments.
            url = url.copy_with(params=httpx2.QueryParams(arguments).merge(url.params))
        try:
            async with http_client.stream(
                endpoint.method,
                url,
                json=arguments if endpoint.method == "POST" else None,
                headers=endpoint.headers | {"Idempotency-Key": call_id},
                timeout=None,
            ) as response:
                if not response.is_success:
                    raise CuecardError(f"the endpoint returned HTTP {response.status_code}")
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_RESULT_BYTES:
                        raise CuecardError(f"the result is over {MAX_RESULT_BYTES // 1024} KiB")
        except httpx2.HTTPError as error:  # Its message can hold the URL, and so an API key.
            raise CuecardError(f"the endpoint cannot be reached ({type(error).__name__})") from None
        is_json = body and "json" in response.headers.get("content-type", "")
        return json.loads(body) if is_json else body.decode(response.encoding or "utf-8", "replace")

    parameters = {"additionalProperties": False} | endpoint.parameters
    spec = ToolSpec(name=name, description=endpoint.description, parameters=parameters)
    return Tool(spec, endpoint.seconds, call_endpoint)
