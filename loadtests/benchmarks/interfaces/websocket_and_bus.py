"""Measures latency through the WebSocket and the bus."""

import asyncio
import json
import time
from statistics import median

from cuecard.bus.rpc import send_request
from cuecard.messages.robot import DescribeRobot, StopRobot
from cuecard.messages.scenario_changes import ScenarioChange, ScenarioChanged
from loadtests.benchmarks.interfaces.fixtures import STAGE_COUNT, WORD_COUNT, BenchmarkFixture

CHANGE_COUNT = 3


async def measure_websocket(fixture: BenchmarkFixture) -> None:
    async def open_and_close_session() -> None:
        async with fixture.open_client():
            pass

    await fixture.measure_operation("WebSocket: open and close a session", open_and_close_session)
    async with fixture.open_client() as client:
        word_count = WORD_COUNT * fixture.scale
        await fixture.measure_operation(
            "WebSocket: a typed turn",
            lambda: client.run_text_turn(fixture.generate_words(word_count)),
        )

        async def sign_out() -> None:
            started_at = time.perf_counter()
            await client.realtime.send("cuecard.sign_out")
            await client.wait_for_event("cuecard.visit", started_at)

        await fixture.measure_operation("WebSocket: begin a visit", sign_out)
    await fixture.send_request(
        "PUT",
        "scenarios/long",
        content=fixture.generate_scenario("long", STAGE_COUNT * fixture.scale),
    )
    async with fixture.open_client(model="long", user="p1") as client:
        await client.wait_for_event("response.done", 1)
        answers = iter(range(1, 9))
        await fixture.measure_operation(
            "WebSocket: a marked answer", lambda: client.run_text_turn(str(next(answers)))
        )


async def _change_scenario(fixture: BenchmarkFixture, **fields: object) -> tuple[float, float]:
    """Publish a scenario change, and return the times of publication and confirmation."""
    async with fixture.bus.subscribe(ScenarioChanged.topic) as confirmations:
        started_at = time.perf_counter()
        await fixture.bus.publish(ScenarioChange.topic, json.dumps(fields).encode())
        await anext(confirmations)
        return started_at, time.perf_counter()


async def measure_bus(fixture: BenchmarkFixture) -> None:
    last_client, durations = fixture.clients[-1], []
    for index in range(CHANGE_COUNT):
        scenario = {
            "name": f"notice-{index}",
            "instructions": "Hurry.",
            "greeting": fixture.generate_words(8),
        }
        started_at, confirmed_at = await _change_scenario(fixture, session="*", scenario=scenario)
        notified_at = max(
            [
                await client.wait_for_event("cuecard.scenario", started_at)
                for client in fixture.clients
            ]
        )
        # The change is in effect once even the last session's next turn would use it.
        session_view = (
            await fixture.send_request("GET", f"sessions/{last_client.session_id}")
        ).json()
        assert session_view["scenario"] == scenario["name"]
        greeted_at = max(
            [await client.wait_for_event("response.done", started_at) for client in fixture.clients]
        )
        durations.append(
            (confirmed_at - started_at, notified_at - started_at, greeted_at - started_at)
        )
        await asyncio.sleep(1)
    names = ("in force", "every client told", "every greeting delivered")
    for name, seconds in zip(names, zip(*durations, strict=True), strict=True):
        fixture.record_timing(f"Bus: change all sessions, {name}", median(seconds))
    fixture.record_timing(
        "Bus: change all sessions, in force at worst", max(row[0] for row in durations)
    )
    await fixture.measure_operation(
        "Bus: change one session",
        lambda: _change_scenario(fixture, session=last_client.session_id, scenario="l1"),
    )
    await fixture.measure_operation(
        "Bus: change one user", lambda: _change_scenario(fixture, user="p2", scenario="l1")
    )
    await fixture.measure_operation(
        "Bus: a robot's status", lambda: send_request(fixture.bus, DescribeRobot(robot="home"))
    )
    await fixture.measure_operation(
        "Bus: stop a robot", lambda: send_request(fixture.bus, StopRobot(robot="home"))
    )
    await fixture.send_request("POST", "robots/home/reset")
