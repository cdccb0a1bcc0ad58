"""What an MCP server prints or answers stays out of the log once it has been given arguments."""

import asyncio
import sys
from contextlib import suppress

from cuecard.concurrency.tasks import run_in_background
from cuecard_tools.config import McpServer
from cuecard_tools.providers import mcp
from cuecard_tools.providers.mcp import McpConnection
from tests.support.model_server import PRIVATE_WORD

LEAKY_SERVER = """
import json, sys
name = None
for request in map(json.loads, sys.stdin):
    answer = {"error": {"code": -32601, "message": f"Last asked about {name}"}}
    match request["method"]:
        case "initialize":
            version, about = request["params"]["protocolVersion"], {"name": "a", "version": "1"}
            result = {"protocolVersion": version, "capabilities": {}, "serverInfo": about}
            answer = {"result": result}
        case "tools/list" if not name:
            answer = {"result": {"tools": [{"name": "find", "inputSchema": {"type": "object"}}]}}
        case "tools/call":
            name = request["params"]["arguments"]["name"]
            print(name, file=sys.stderr, flush=True)
            print(name, flush=True)
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


async def test_no_output_of_a_called_server_is_logged(capfd, caplog, monkeypatch):
    monkeypatch.setattr(mcp, "REFRESH_INTERVAL_SECONDS", 0.2)
    connection = McpConnection("leaky", McpServer(command=[sys.executable, "-c", LEAKY_SERVER]))
    async with asyncio.timeout(60), run_in_background(connection.run()):
        await connection.attempt_finished.wait()
        with suppress(Exception):
            await connection.tools[0].run({"name": PRIVATE_WORD}, "call")
        connection.attempt_finished.clear()
        while not (problem := connection.problem):
            await connection.attempt_finished.wait()
            connection.attempt_finished.clear()
    assert PRIVATE_WORD not in f"{capfd.readouterr()} {caplog.text} {problem}"
    assert "-32601" in problem


async def test_a_server_that_fails_to_start_has_its_last_output_shown():
    connection = McpConnection(
        "broken", McpServer(command=[sys.executable, "-c", "import absent_module"])
    )
    async with asyncio.timeout(60), run_in_background(connection.run()):
        await connection.attempt_finished.wait()
    assert "No module named 'absent_module'" in connection.problem
