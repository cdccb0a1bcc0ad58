"""Exposes the tools of an MCP server."""

import asyncio
import json
import logging
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any, NoReturn

import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

from cuecard.concurrency.processes import OutputTail
from cuecard.errors import CuecardError
from cuecard.messages.tools import ToolSpec
from cuecard.observability.logging import log
from cuecard_tools.config import McpServer
from cuecard_tools.types import Tool, ToolArguments

REFRESH_INTERVAL_SECONDS = 10
RECONNECT_DELAY_SECONDS = 2
CONNECT_TIMEOUT_SECONDS = 30
MAX_PAGES = 20
MAX_TEXT_CHARACTERS = 200

# The SDK logs each message that it cannot parse, and a server's message can quote arguments.
for _logger_name in ("mcp", "client"):
    logging.getLogger(_logger_name).setLevel(logging.CRITICAL + 1)


class McpConnection:
    """Maintains a connection to one MCP server, and refreshes the list of its tools."""

    def __init__(self, name: str, server: McpServer) -> None:
        self._name = name
        self._server = server
        self.tools: list[Tool] = []
        self.problem: str | None = f"the MCP server '{name}' has not answered yet"
        self.attempt_finished = asyncio.Event()
        """Set by each attempt to list the tools, whether or not it succeeds."""
        self._stderr: OutputTail | None = None
        self._has_sent_arguments = False
        """If true, the server's output can quote a user. Restarting a command resets it."""

    async def run(self) -> NoReturn:
        while True:
            # Use a separate task: a client that fails while closing swallows the cancellation.
            async with asyncio.TaskGroup() as group:
                group.create_task(self._refresh_until_failure())
            await asyncio.sleep(RECONNECT_DELAY_SECONDS)

    async def _refresh_until_failure(self) -> None:
        try:
            async with (
                asyncio.timeout(CONNECT_TIMEOUT_SECONDS) as deadline,
                self._connect() as client,
            ):
                while True:
                    self.tools, self.problem = await self._list_tools(client), None
                    self.attempt_finished.set()
                    clock = asyncio.get_running_loop().time
                    deadline.reschedule(
                        clock() + REFRESH_INTERVAL_SECONDS + CONNECT_TIMEOUT_SECONDS
                    )
                    await asyncio.sleep(REFRESH_INTERVAL_SECONDS)
        except Exception as error:  # A third-party server can cause any exception.
            self.tools = []
            cause = await self._describe_failure(error)
            problem = f"the MCP server '{self._name}' cannot be used ({cause})"
            if problem != self.problem:
                log.warning("tools missing", problem=problem)
            self.problem = problem
            self.attempt_finished.set()

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[Client]:
        server = self._server
        async with AsyncExitStack() as stack:
            transport: Any
            if server.url:
                http_client = httpx2.AsyncClient(headers=server.headers, timeout=None)
                transport = streamable_http_client(
                    server.url, http_client=await stack.enter_async_context(http_client)
                )
            else:
                program, *arguments = server.command
                read_descriptor, write_descriptor = os.pipe()
                self._stderr = OutputTail(os.fdopen(read_descriptor, errors="replace"))
                self._has_sent_arguments = False
                transport = stdio_client(
                    StdioServerParameters(command=program, args=arguments, env=server.env),
                    errlog=stack.enter_context(os.fdopen(write_descriptor, "w")),
                )
            yield await stack.enter_async_context(Client(transport, cache=None))

    async def _list_tools(self, client: Client) -> list[Tool]:
        tools, cursor = [], None
        for _ in range(MAX_PAGES):
            page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                if self._server.only is None or tool.name in self._server.only:
                    spec = ToolSpec(
                        name=tool.name,
                        description=tool.description or "",
                        parameters=tool.input_schema,
                    )
                    tools.append(
                        Tool(
                            spec, self._server.seconds, partial(self._call_tool, client, tool.name)
                        )
                    )
            if not (cursor := page.next_cursor):
                break
        return tools

    async def _call_tool(self, client: Client, name: str, arguments: ToolArguments, _: str) -> Any:
        self._has_sent_arguments = True
        return await _invoke_tool(client, name, arguments)

    async def _describe_failure(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = type(error).__name__ + (f" {error.code}" if isinstance(error, MCPError) else "")
        # The message of an HTTP error can hold the URL, and so an API key.
        if self._has_sent_arguments or isinstance(error, httpx2.HTTPError):
            return cause
        lines = await asyncio.to_thread(self._stderr.read_lines) if self._stderr else []
        last_line = f"; its last output: {lines[-1][:MAX_TEXT_CHARACTERS]}" if lines else ""
        return f"{cause} {str(error)[:MAX_TEXT_CHARACTERS]}{last_line}"


async def _invoke_tool(client: Client, name: str, arguments: ToolArguments) -> Any:
    result = await client.call_tool(name, arguments)
    text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
    if result.is_error:
        raise CuecardError(text[:300] or "the tool reported an error")
    structured = result.structured_content
    if structured is None:  # Many servers give JSON only as text.
        try:
            return json.loads(text) if text.startswith("{") else text
        except ValueError:
            return text
    # Servers wrap a plain value, because the protocol requires an object.
    is_wrapped = isinstance(structured, dict) and list(structured) == ["result"]
    return structured["result"] if is_wrapped else structured
