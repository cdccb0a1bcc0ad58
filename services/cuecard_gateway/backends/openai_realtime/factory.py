"""Builds the OpenAI Realtime backend's shared resources from the settings."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from cuecard.clock import Clock
from cuecard.concurrency.tasks import open_task_spawner
from cuecard.inference.openai_client import create_openai_client
from cuecard.inference.server_health import ServerHealth
from cuecard.settings import Settings
from cuecard_gateway.backends.openai_realtime.backend import RealtimeResources
from cuecard_gateway.backends.openai_realtime.connection import REALTIME_SUBJECT, RealtimeEndpoint
from cuecard_gateway.backends.openai_realtime.tts import create_hosted_tts, select_speech_model
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.tts.cache import TTSCache

STALL_TIMEOUT_SECONDS = 5
# The local backend takes about 1 s more, so a reply still starts within 3 s.
FAILOVER_STALL_TIMEOUT_SECONDS = 1.7


@asynccontextmanager
async def open_realtime_endpoint(
    settings: Settings, clock: Clock
) -> AsyncIterator[RealtimeEndpoint]:
    stall_timeout = FAILOVER_STALL_TIMEOUT_SECONDS if settings.failover else STALL_TIMEOUT_SECONDS
    async with create_openai_client(settings) as client:
        yield RealtimeEndpoint(
            client, settings.realtime_model, settings.realtime_voice, stall_timeout, clock
        )


@asynccontextmanager
async def open_realtime_resources(
    settings: Settings, clock: Clock, tts_cache: TTSCache, moderation_client: ModerationClient
) -> AsyncIterator[RealtimeResources]:
    async with (
        open_realtime_endpoint(settings, clock) as endpoint,
        ServerHealth.open(REALTIME_SUBJECT, endpoint.client) as health,
        open_task_spawner() as spawn,
    ):
        tts = create_hosted_tts(
            endpoint, select_speech_model(settings.realtime_speech_model), spawn
        )
        yield RealtimeResources(
            endpoint,
            tts,
            tts_cache,
            moderation_client,
            settings.reply_tokens,
            not settings.failover,
            health,
        )
