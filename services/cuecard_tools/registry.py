"""Looks up and lists the tools that are currently available."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Self

import httpx2

from cuecard.concurrency.tasks import run_in_background
from cuecard.messages.tools import ListTools, ToolCatalog
from cuecard.runtime.context import Runtime
from cuecard_tools.config import ToolsFile, read_tools_file
from cuecard_tools.providers.builtin import create_builtin_tools
from cuecard_tools.providers.http import create_http_tool
from cuecard_tools.types import Tool

if TYPE_CHECKING:
    from cuecard_tools.providers.mcp import McpConnection

STARTUP_TIMEOUT_SECONDS = 10


class ToolRegistry:
    """Combines the built-in and HTTP tools with the current tools of each MCP server."""

    def __init__(self, static_tools: list[Tool], connections: list[McpConnection]) -> None:
        self._static_tools = static_tools
        self._connections = connections

    @classmethod
    @asynccontextmanager
    async def open(cls, runtime: Runtime) -> AsyncIterator[Self]:
        config = read_tools_file(runtime.settings)
        connections = _create_mcp_connections(config)
        async with (
            httpx2.AsyncClient() as http_client,
            run_in_background(*(connection.run() for connection in connections)),
        ):
            with suppress(TimeoutError):
                async with asyncio.timeout(STARTUP_TIMEOUT_SECONDS):
                    for connection in connections:
                        await connection.attempt_finished.wait()
            http_tools = [
                create_http_tool(name, endpoint, http_client)
                for name, endpoint in config.http.items()
            ]
            yield cls([*create_builtin_tools(runtime), *http_tools], connections)

    def find_tool(self, name: str) -> Tool | None:
        return next((tool for tool in self._get_all_tools() if tool.spec.name == name), None)

    async def list_tools(self, _: ListTools) -> ToolCatalog:
        catalog = ToolCatalog(
            tools=[],
            problems=[connection.problem for connection in self._connections if connection.problem],
        )
        seen_names: set[str] = set()
        for tool in self._get_all_tools():
            if (name := tool.spec.name) in seen_names:
                catalog.problems.append(f"two tools are called '{name}'; the first is used")
            else:
                catalog.tools.append(tool.spec)
            seen_names.add(name)
        return catalog

    def _get_all_tools(self) -> list[Tool]:
        return [
            *self._static_tools,
            *(tool for connection in self._connections for tool in connection.tools),
        ]


def _create_mcp_connections(config: ToolsFile) -> list[McpConnection]:
    if not config.mcp:
        return []
    from cuecard_tools.providers.mcp import McpConnection  # The SDK takes a second to import.

    return [McpConnection(name, server) for name, server in config.mcp.items()]
