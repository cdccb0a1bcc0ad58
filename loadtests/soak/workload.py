"""Clients that open and close sessions, type, speak, interrupt, reconnect and switch scenario."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import httpx2

from cuecard.concurrency.tasks import open_task_group, run_in_background
from testkit.clients.conversation_client import ConversationClient, open_conversation_client
from testkit.datasets.speech import Clip

TURNS_PER_SESSION_RANGE = (10, 60)
ACTION_WEIGHTS = {"typed": 55, "spoken": 25, "typed_over": 8, "spoken_over": 4, "truncated": 8}
SWITCH_PROBABILITY = 0.08
RECONNECT_PROBABILITY = 0.04
INLINE_SCENARIO = {"name": "pirate", "greeting": "Ahoy!", "instructions": "Talk like a pirate."}
SCENARIOS = ("free-conversation", "math-tutor", "storytelling", INLINE_SCENARIO)
USER_TEXTS = ("Tell me about owls.", "What is a river?", "Forty two", "Why is that?", "Go on.")


@dataclass
class Workload:
    """Runs random turns on concurrent clients, and records counts, latencies and violations."""

    url: str
    token: str
    http: httpx2.AsyncClient
    clips: Sequence[Clip]
    speech_speed: float
    timeout_seconds: float
    rng: random.Random
    turn_count: int = 0
    counts: Counter[str] = field(default_factory=Counter)
    violations: list[str] = field(default_factory=list)
    latencies_seconds: list[float] = field(default_factory=list)
    """The time from each text turn to its first audio."""
    users: set[str] = field(default_factory=set)

    async def run(self, client_count: int, until_turn: int) -> None:
        async with open_task_group() as tasks:
            for index in range(client_count):
                tasks.create_task(self._run_sessions(f"user-{index}", until_turn))

    async def _run_sessions(self, name: str, until_turn: int) -> None:
        while self.turn_count < until_turn:
            user, avatar = self.rng.choice((name, None)), self.rng.choice(("true", None))
            self.users.update([user] if user else [])
            self.counts["sessions"] += 1
            session = open_conversation_client(
                self.url,
                token=self.token,
                timeout_seconds=self.timeout_seconds,
                user=user,
                avatar=avatar,
            )
            async with session as client, run_in_background(client.send_silence()):
                for _ in range(self.rng.randint(*TURNS_PER_SESSION_RANGE)):
                    if self.turn_count < until_turn:
                        await self._maybe_switch_or_reconnect(client)
                        await self._run_turn(client)
            self.violations += client.errors

    async def _maybe_switch_or_reconnect(self, client: ConversationClient) -> None:
        if self.rng.random() < SWITCH_PROBABILITY:
            self.counts["switches"] += 1
            change = {"session": client.session_id, "scenario": self.rng.choice(SCENARIOS)}
            (await self.http.post("/scenario-changes", json=change)).raise_for_status()
        if self.rng.random() < RECONNECT_PROBABILITY:
            self.counts["reconnects"] += 1
            if not await client.reconnect():
                self.violations.append(f"{client.session_id} was not resumed")

    async def _run_turn(self, client: ConversationClient) -> None:
        (action,) = self.rng.choices(list(ACTION_WEIGHTS), list(ACTION_WEIGHTS.values()))
        user_text, clip = self.rng.choice(USER_TEXTS), self.rng.choice(self.clips)
        self.turn_count += 1
        self.counts[action] += 1
        if action not in ("typed", "spoken"):
            interrupted = await client.start_text_turn(user_text)
            self.counts["interruptions"] += interrupted.is_playing
            if action == "truncated" and interrupted.is_playing:
                truncation = {
                    "item_id": interrupted.response_id,
                    "content_index": 0,
                    "audio_end_ms": 100,
                }
                await client.realtime.send("conversation.item.truncate", **truncation)
        # Echo detection uses wall-clock time, so speech over a reply is sent in real time.
        speed = {"spoken": self.speech_speed, "spoken_over": 1}.get(action)
        exchange = await (
            client.run_voice_turn(clip, speed) if speed else client.run_text_turn(user_text)
        )
        if exchange.first_audio_at and not speed:
            self.latencies_seconds.append(exchange.first_audio_at - exchange.started_at)
        if not exchange.is_answered:
            self.violations.append(f"{client.session_id}: {action} {clip.path.name}: {exchange}")
