"""Two replicas of the tools service, on real NATS and Redis, with real servers behind them."""

import asyncio
import sys
import time
from contextlib import asynccontextmanager

import pytest

from cuecard.bus.rpc import publish_message, send_request
from cuecard.errors import InvalidArgumentError
from cuecard.ids import generate_id
from cuecard.messages.tools import CallTool, DropToolCall, ListTools, ToolCall
from cuecard.runtime.context import open_runtime
from cuecard.settings import Settings
from cuecard.store import save_record
from cuecard_tools.config import read_tools_file
from cuecard_tools.executor import CallRecord
from cuecard_tools.service import serve
from testkit.harness.processes import find_free_port, is_port_open, run_child_process
from tests.support.client import wait_until_equal
from tests.support.endpoint import serve_endpoint
from tests.support.project import REPOSITORY_ROOT

MCP_SERVER_SCRIPT = REPOSITORY_ROOT / "docs" / "tutorial" / "front_desk.py"
HTTP_TOOLS_YAML = """
http:
  book:
    url: URL/book
    description: Books seats.
    headers: {Authorization: "Bearer ${BOOKING_KEY}"}
    parameters: {properties: {seats: {type: integer}}, required: [seats]}
    seconds: 1
  look:
    url: URL/look?key=ours
    method: GET
    description: Looks up.
    parameters: {properties: {q: {type: string}, key: {type: string}}}
"""


@pytest.fixture
def start_tools(tmp_path, nats_url, redis_url, monkeypatch):
    monkeypatch.setenv("BOOKING_KEY", "k")

    @asynccontextmanager
    async def run_replicas(config=HTTP_TOOLS_YAML):
        async with serve_endpoint() as server:
            (file := tmp_path / "tools.yaml").write_text(config.replace("URL", server.url))
            settings = Settings(nats_url=nats_url, redis_url=redis_url, tools_file=file)
            async with open_runtime(settings) as runtime, serve(runtime), serve(runtime):
                yield runtime, server

    return run_replicas


async def call_tool(runtime, tool, call_id=None, **arguments):
    request = CallTool(
        call=ToolCall(id=call_id or generate_id("c"), tool=tool, arguments=arguments)
    )
    with runtime.store.watch(CallRecord.build_key(request.call.id)) as watch:
        while not (status := await send_request(runtime.bus, request)).outcome:
            await watch.wait(5)
    return status.outcome


async def test_a_call_runs_once_however_often_it_is_requested(start_tools):
    async with start_tools() as (runtime, server):
        outcomes = await asyncio.gather(
            *(call_tool(runtime, "book", "c", seats=2) for _ in range(20))
        )
        assert [outcome.status for outcome in outcomes] == ["done"] * 20
        assert [outcome.result for outcome in outcomes] == [{"seats": 2}] * 20
        _, headers = server.requests.get_nowait()
        assert headers["authorization"] == "Bearer k"
        assert headers["idempotency-key"] == "c"
        assert server.requests.empty()


async def test_bad_arguments_and_unknown_tools_never_run(start_tools):
    async with start_tools() as (runtime, server):
        for tool, arguments, cause in [
            ("book", {"seats": "two"}, "integer"),
            ("book", {}, "required"),
            ("book", {"seats": 1, "admin": True}, "admin"),
            ("nope", {}, "no tool 'nope'"),
        ]:
            outcome = await call_tool(runtime, tool, **arguments)
            assert outcome.status == "refused"
            assert cause in outcome.error
        assert server.requests.empty()


async def test_arguments_are_escaped_and_cannot_override_the_configured_query(start_tools):
    async with start_tools() as (runtime, _):
        outcome = await call_tool(runtime, "look", q="a&key=x#y", key="theirs")
        assert outcome.result == {"q": "a&key=x#y", "key": "ours"}


async def test_each_failure_mode_has_one_final_outcome(start_tools):
    async with start_tools() as (runtime, server):
        server.status = 500
        assert (await call_tool(runtime, "book", seats=1)).status == "failed"
        server.status, server.build_response = 200, lambda _: "x" * 20_000
        assert "KiB" in (await call_tool(runtime, "book", seats=1)).error
        server.response_allowed.clear()
        assert (await call_tool(runtime, "book", "slow", seats=1)).status == "timed_out"
        server.response_allowed.set()
        assert (await call_tool(runtime, "book", "slow", seats=1)).status == "timed_out"
        await save_record(
            runtime.store, "lost", CallRecord(owner="dead", deadline=runtime.clock.now() - 1)
        )
        assert (await call_tool(runtime, "book", "lost", seats=1)).status == "timed_out"
        assert server.requests.qsize() == 3


async def test_a_dropped_call_is_cancelled_or_has_its_result_erased(start_tools):
    async with start_tools() as (runtime, server):
        await call_tool(runtime, "look", "done", q="private")
        await server.requests.get()
        server.response_allowed.clear()
        pending_call = asyncio.create_task(call_tool(runtime, "look", "busy"))
        await server.requests.get()
        for call in ("done", "busy"):
            await publish_message(runtime.bus, DropToolCall(call=call))
        assert (await pending_call).status == "cancelled"
        assert (await call_tool(runtime, "look", "done")).result is None


async def test_the_builtin_calculator_and_clock_return_results(start_tools):
    async with start_tools() as (runtime, _):
        assert (await call_tool(runtime, "calculate", expression="17 + 26")).result == "43"
        assert time.strftime("%Y") in (await call_tool(runtime, "clock")).result["date"]


async def test_an_mcp_server_is_used_by_command_and_a_missing_one_is_reported(start_tools):
    config = f"mcp:\n  desk: {{command: [{sys.executable}, {MCP_SERVER_SCRIPT}], only: [sign_in]}}"
    config += "\n  gone: {command: [/no/such]}"
    async with start_tools(config) as (runtime, _):
        catalog = await send_request(runtime.bus, ListTools())
        assert [tool.name for tool in catalog.tools][3:] == ["sign_in"]
        assert "'gone' cannot be used" in catalog.problems[0]
        outcome = await call_tool(runtime, "sign_in", visitor="A", team="sales", party=1)
        assert outcome.result == {"number": 1, "room": "the sales office"}


async def test_an_mcp_server_at_a_url_may_start_late(start_tools, tmp_path):
    port = find_free_port()
    script = f"import runpy; module = runpy.run_path({str(MCP_SERVER_SCRIPT)!r})\n"
    script += f"module['server'].run('streamable-http', port={port})"
    async with start_tools(f"mcp:\n  desk: {{url: 'http://127.0.0.1:{port}/mcp'}}") as (runtime, _):
        assert (await call_tool(runtime, "opening_hours")).status == "refused"
        with run_child_process([sys.executable, "-c", script], tmp_path / "desk.log") as mcp_server:
            await asyncio.to_thread(mcp_server.wait_until, lambda: is_port_open(port))

            async def get_first_word():
                return str((await call_tool(runtime, "opening_hours")).result).split()[0]

            await wait_until_equal(get_first_word, "Open")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mcp:\n  a: {seconds: 3}", "line 2: .*either 'url' or 'command'"),
        ("mcp:\n  a:\n    url: ${NOT_SET}", "line 3: .*NOT_SET"),
        ("http:\n  a: {url: 'file:///x', description: d}", "http://"),
        ("http:\n  a: {url: 'http://a', description: d, parameters: {type: 3}}", "JSON Schema"),
    ],
)
def test_a_bad_tools_file_is_explained(tmp_path, text, cause):
    (tmp_path / "tools.yaml").write_text(text)
    with pytest.raises(InvalidArgumentError, match=cause):
        read_tools_file(Settings(tools_file=tmp_path / "tools.yaml"))
