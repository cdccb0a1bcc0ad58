"""Populates a deployment on zero-latency models with users, scenarios and open sessions."""

import asyncio
import json
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import httpx2

from cuecard.bus import Bus
from cuecard.bus.nats import NatsBus
from cuecard.concurrency.tasks import open_task_spawner
from cuecard.settings import Settings
from cuecard_cli.client.connections import RealtimeClient, open_realtime
from testkit.harness.cluster import Cluster

SESSION_COUNT = 100
USER_COUNT = 100
SCENARIO_COUNT = 10
STAGE_COUNT = 10
WORD_COUNT = 40
MAX_CONCURRENT_CONNECTS = 10


@dataclass
class TextClient:
    """A text-only Realtime client that timestamps the events that it receives."""

    realtime: RealtimeClient
    session_id: str = ""
    last_received_at: dict[str, float] = field(default_factory=dict)
    """The most recent arrival time of each event type."""
    event_received: asyncio.Event = field(default_factory=asyncio.Event)

    async def receive_events(self) -> None:
        while True:
            event = await self.realtime.receive()
            assert event["type"] != "error", event
            self.session_id = self.session_id or event["session"]["id"]
            self.last_received_at[event["type"]] = time.perf_counter()
            self.event_received.set()

    async def wait_for_event(self, event_type: str, since: float) -> float:
        while self.last_received_at.get(event_type, 0) < since:
            self.event_received.clear()
            await self.event_received.wait()
        return self.last_received_at[event_type]

    async def run_text_turn(self, text: str) -> None:
        started_at = time.perf_counter()
        await self.realtime.send_text(text)
        await self.wait_for_event("response.done", started_at)


@dataclass
class BenchmarkFixture:
    """A populated deployment, with helpers that generate inputs and record timings."""

    cluster: Cluster
    directory: Path
    data_directory: Path
    scale: int
    random: Random
    http: httpx2.AsyncClient
    bus: Bus
    clients: list[TextClient] = field(default_factory=list)
    timings_ms: dict[str, float] = field(default_factory=dict)

    async def measure_operation(
        self, name: str, operation: Callable[[], Awaitable[object]], repeat_count: int = 5
    ) -> None:
        seconds = []
        for _ in range(repeat_count):
            started_at = time.perf_counter()
            await operation()
            seconds.append(time.perf_counter() - started_at)
        self.record_timing(name, median(seconds))

    def record_timing(self, name: str, seconds: float) -> None:
        self.timings_ms[name] = round(seconds * 1000, 1)
        print(f"{self.scale}x {name}: {self.timings_ms[name]} ms", file=sys.stderr, flush=True)

    async def send_request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        response = await self.http.request(method, f"/v1/{path}", **options)
        assert response.is_success, (path, response.text)
        return response

    def generate_words(self, count: int) -> str:
        vocabulary = ("red", "boat", "under", "quiet", "hill", "we", "saw", "many", "owls", "today")
        return " ".join(self.random.choices(vocabulary, k=count))

    def generate_scenario(self, name: str, stage_count: int) -> str:
        stage_definitions = [
            {
                "name": f"s{index}",
                "ask": f"{self.generate_words(6)}?",
                "expect": "number",
                "answer": index + 1,
            }
            for index in range(stage_count)
        ]
        return json.dumps(
            {"name": name, "instructions": self.generate_words(20), "stages": stage_definitions}
        )

    @asynccontextmanager
    async def open_client(self, **query: str) -> AsyncIterator[TextClient]:
        settings = Settings.model_construct(url=self.cluster.url)
        async with (
            open_realtime(settings, output="text", events="cuecard", **query) as realtime,
            open_task_spawner() as spawn,
        ):
            spawn((client := TextClient(realtime)).receive_events())
            await client.wait_for_event("cuecard.progress", 1)
            yield client


@asynccontextmanager
async def create_fixture(
    cluster: Cluster, directory: Path, data_directory: Path, scale: int, seed: int
) -> AsyncIterator[BenchmarkFixture]:
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        http = await enter(httpx2.AsyncClient(base_url=cluster.url, timeout=120))
        bus = await enter(NatsBus.open(cluster.nats_url))
        fixture = BenchmarkFixture(
            cluster, directory, data_directory, scale, Random(seed), http, bus
        )
        for index in range(SCENARIO_COUNT * scale):
            await fixture.send_request(
                "PUT",
                f"scenarios/l{index}",
                content=fixture.generate_scenario(f"l{index}", STAGE_COUNT),
            )
        for index in range(USER_COUNT * scale):
            await fixture.send_request(
                "PUT", f"users/p{index}", json={"biography": fixture.generate_words(20)}
            )
        spawn = await enter(open_task_spawner())
        connect_slots = asyncio.Semaphore(MAX_CONCURRENT_CONNECTS)
        connected = asyncio.Semaphore(0)

        async def hold_session(index: int) -> None:
            await connect_slots.acquire()
            async with fixture.open_client(model="l0", user=f"p{index}") as client:
                await client.wait_for_event("response.done", 1)
                fixture.clients.append(client)
                connect_slots.release()
                connected.release()
                await asyncio.Event().wait()

        for index in range(SESSION_COUNT * scale):
            spawn(hold_session(index))
        for _ in range(SESSION_COUNT * scale):
            await connected.acquire()
        yield fixture
