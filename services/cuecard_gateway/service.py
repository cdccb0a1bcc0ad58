"""Entry point of the gateway service, which shares its models among the session workers."""

from collections.abc import AsyncIterator
from concurrent.futures import Future
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace

from cuecard.bus.rpc import serve_requests
from cuecard.cluster.session_host import SessionContext, host_sessions
from cuecard.concurrency.tasks import TaskSpawner, open_task_spawner
from cuecard.language.guardrails import SafetyFilter
from cuecard.messages.tools import RequestCompletion, ScoreContinuations
from cuecard.observability.health import HealthCheck
from cuecard.runtime.context import RunningService, Runtime
from cuecard_gateway.backends.cascade import CascadeBackend, CascadeResources
from cuecard_gateway.backends.failover import FailoverBackend, build_failover_checks
from cuecard_gateway.backends.openai_realtime.backend import OpenAIRealtimeBackend
from cuecard_gateway.backends.openai_realtime.factory import open_realtime_resources
from cuecard_gateway.backends.protocol import Backend
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.llama_cpp.cache_warmup import warm_up_slots
from cuecard_gateway.llama_cpp.server_process import LlamaServer
from cuecard_gateway.llm.background_scheduler import BackgroundScheduler
from cuecard_gateway.model_factory import CascadeModels, open_cascade_models, open_reasoning_llm
from cuecard_gateway.tts.cache import TTSCache
from cuecard_gateway.turns.session_worker import GatewaySessionWorker


@asynccontextmanager
async def serve(
    runtime: Runtime, llama_server_future: Future[LlamaServer] | None = None
) -> AsyncIterator[RunningService]:
    async with (
        open_cascade_models(runtime.settings, llama_server_future) as cascade_models,
        serve_with_models(cascade_models, runtime) as service,
    ):
        yield service


@asynccontextmanager
async def serve_with_models(
    cascade_models: CascadeModels | None, runtime: Runtime
) -> AsyncIterator[RunningService]:
    """Run the service on models that are already open, or None if the cascade is not needed."""
    settings, tts_cache = runtime.settings, TTSCache()
    realtime, cascade, warmup_task = None, None, None
    SafetyFilter(language=settings.language).find_output_phrase("Warm up.")

    def create_backend(spawn: TaskSpawner) -> Backend:
        local = cascade and CascadeBackend(cascade, spawn)
        if realtime:
            hosted = OpenAIRealtimeBackend(realtime, spawn)
            return FailoverBackend(hosted, local) if local else hosted
        assert local
        return local

    def create_worker(session: SessionContext) -> GatewaySessionWorker:
        if warmup_task:  # A session prefills its own prompt, and must not share the CPU.
            warmup_task.cancel()
        return GatewaySessionWorker(
            session, create_backend, moderation_client, runtime, scheduler.report_activity
        )

    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        moderation_client = await enter(ModerationClient.open(settings))
        if cascade_models:
            cascade = CascadeResources(
                cascade_models.llm,
                cascade_models.voice_registry,
                moderation_client,
                tts_cache,
                await enter(open_task_spawner()),
            )
            if cascade.llm.has_slots:
                warmup_task = cascade.spawn(
                    warm_up_slots(cascade.llm, runtime.bus, settings.llm_slots)
                )
        if settings.backend == "openai":
            realtime = await enter(
                open_realtime_resources(settings, runtime.clock, tts_cache, moderation_client)
            )
        reasoning_llm = await enter(open_reasoning_llm(cascade_models, settings))
        scheduler = BackgroundScheduler(reasoning_llm)
        await enter(serve_requests(runtime.bus, RequestCompletion, scheduler.generate_completion))
        await enter(serve_requests(runtime.bus, ScoreContinuations, scheduler.score_continuations))
        checks = list(cascade_models.health_checks) if cascade_models else []
        if realtime:
            hosted_check = HealthCheck("hosted backend", realtime.health.check)
            checks = build_failover_checks(hosted_check, checks) if cascade else [hosted_check]
        yield replace(
            await enter(host_sessions(runtime, "gateway", create_worker)), health_checks=checks
        )
