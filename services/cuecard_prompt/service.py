"""Wires the request handlers and background tasks of the `prompt` service."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from cuecard.bus.rpc import serve_requests
from cuecard.concurrency.tasks import (
    open_task_group,
    open_task_spawner,
    run_in_background,
    run_in_daemon_thread,
)
from cuecard.messages import cues, robot, scenario_registry, sessions, turn_traces, users, vision
from cuecard.messages.alerts import AcknowledgeAlert, ListAlerts
from cuecard.messages.scenario_changes import ScenarioChange
from cuecard.messages.tools import ReportToolOutcome
from cuecard.runtime.context import RunningService, Runtime
from cuecard_prompt.alerts.repository import AlertRepository
from cuecard_prompt.alerts.webhook import AlertWebhook
from cuecard_prompt.conversation.manager import ConversationManager
from cuecard_prompt.conversation.presence_handler import PresenceHandler, record_scene
from cuecard_prompt.conversation.repository import ConversationRepository
from cuecard_prompt.conversation.session_queries import SessionQueries
from cuecard_prompt.conversation.transitions import propose_call, record_outcome
from cuecard_prompt.conversation.visit_manager import VisitManager
from cuecard_prompt.robot.client import RobotClient, record_report
from cuecard_prompt.scenarios.change_consumer import ScenarioChangeConsumer
from cuecard_prompt.scenarios.pending_change import PendingChangeRepository
from cuecard_prompt.scenarios.registry import ScenarioRegistry
from cuecard_prompt.scenarios.store_source import StoredScenarioRepository
from cuecard_prompt.tool_calls.client import ToolClient
from cuecard_prompt.turns.handlers import TurnHandlers
from cuecard_prompt.turns.trace_repository import TraceRepository
from cuecard_prompt.understanding.interpretation import UtteranceInterpreter
from cuecard_prompt.users.handlers import UserHandlers
from cuecard_prompt.users.queries import list_results, list_user_ids, search_users
from cuecard_prompt.users.repository import UserRepository
from cuecard_prompt.users.retention import enforce_retention
from cuecard_prompt.users.summarizer import Summarizer


@asynccontextmanager
async def serve(runtime: Runtime) -> AsyncIterator[RunningService]:
    bus, settings = runtime.bus, runtime.settings
    registry = ScenarioRegistry(settings, runtime.store)
    await registry.refresh()
    registry.require_scenario(registry.default_name)
    interpreter = await run_in_daemon_thread(partial(UtteranceInterpreter, settings))
    registry.on_change = lambda: interpreter.prepare_rules(registry.list_rules())
    registry.on_change()
    await bus.create_log(ScenarioChange.topic)

    async def list_scenarios(_: scenario_registry.ListScenarios) -> scenario_registry.ScenarioList:
        await registry.refresh()
        return registry.build_listing()

    async def get_scenario(
        request: scenario_registry.GetScenario,
    ) -> scenario_registry.ScenarioResponse:
        await registry.refresh()
        return scenario_registry.ScenarioResponse(scenario=registry.require_scenario(request.name))

    async def fetch_source(
        request: scenario_registry.GetScenarioSource,
    ) -> scenario_registry.ScenarioSourceText:
        return await registry.fetch_source(request.name)

    async with (
        open_task_group() as tasks,
        open_task_spawner() as spawn,
        AsyncExitStack() as stack,
    ):
        store, tool_client = runtime.store, ToolClient(bus, spawn)
        user_repository, traces = UserRepository(store, runtime.clock), TraceRepository(store)
        pending_changes = PendingChangeRepository(store)
        conversations = ConversationManager(
            runtime,
            ConversationRepository(store, pending_changes),
            user_repository,
            traces,
            tool_client,
            RobotClient(bus, settings.language, tasks, spawn),
        )
        alerts, stored_scenarios = (
            AlertRepository(runtime),
            StoredScenarioRepository(runtime.store, settings, runtime.clock),
        )
        visits = VisitManager(runtime, conversations, user_repository, registry)
        turns = TurnHandlers(
            conversations, visits, traces, tool_client, alerts, interpreter, settings
        )
        user_handlers = UserHandlers(
            runtime, conversations, user_repository, tool_client, visits, registry, alerts
        )
        presence = PresenceHandler(runtime, conversations, visits)
        handlers: dict[Any, Any] = {
            sessions.OpenSession: visits.open_session,
            sessions.DescribeSession: visits.describe_session,
            sessions.ListSessions: SessionQueries(store).summarize_sessions,
            sessions.ResumeSession: visits.resume_session,
            sessions.BeginVisit: visits.begin_visit,
            sessions.CloseSession: visits.close_session,
            cues.RequestCue: turns.build_cue,
            cues.CommitTurn: turns.commit_turn,
            cues.RecordReply: turns.record_reply,
            cues.ProposeToolCall: conversations.create_handler(propose_call),
            cues.ReconcileSession: turns.reconcile_session,
            ReportToolOutcome: conversations.create_handler(record_outcome),
            cues.RequestPrefix: turns.build_prefix,
            turn_traces.ListTurns: turns.list_turns,
            turn_traces.DescribeTurn: turns.describe_turn,
            scenario_registry.ListScenarios: list_scenarios,
            scenario_registry.GetScenario: get_scenario,
            scenario_registry.GetScenarioSource: fetch_source,
            scenario_registry.ValidateScenario: stored_scenarios.check_scenario,
            scenario_registry.StoreScenario: stored_scenarios.store_scenario,
            scenario_registry.WithdrawScenario: stored_scenarios.withdraw_scenario,
            scenario_registry.ListWithdrawnScenarios: stored_scenarios.list_withdrawn,
            scenario_registry.ListScenarioVersions: stored_scenarios.list_versions,
            scenario_registry.GetScenarioVersion: stored_scenarios.fetch_version,
            users.SaveProfile: user_handlers.save_profile,
            users.DeleteUser: user_handlers.delete_user,
            users.ExportUser: user_handlers.export_user,
            users.GetOrCreateUser: user_repository.register_user,
            users.DescribeUser: user_repository.describe_user,
            users.ListUsers: partial(list_user_ids, store),
            users.ListResults: partial(list_results, store),
            users.ValidateProfile: user_handlers.check_profile,
            users.SearchUsers: partial(search_users, store),
            ListAlerts: alerts.list_alerts,
            AcknowledgeAlert: alerts.acknowledge_alert,
            robot.ReportTask: conversations.create_handler(record_report),
            vision.ReportPresence: presence.handle_presence_event,
            vision.ReportScene: conversations.create_handler(record_scene),
        }
        for request_type, handler in handlers.items():
            await stack.enter_async_context(serve_requests(bus, request_type, handler))
        changes = ScenarioChangeConsumer(
            runtime, conversations, pending_changes, visits, registry, interpreter
        )
        url = settings.alert_webhook_url
        webhook = AlertWebhook(url.get_secret_value(), alerts, store) if url else None
        async with run_in_background(
            *([webhook.run()] if webhook else []),
            bus.consume_log(ScenarioChange.topic, changes.handle_delivery),
            registry.poll_sources(),
            visits.sweep_sessions(),
            Summarizer(runtime, user_repository).run(),
            *([enforce_retention(runtime, days)] if (days := settings.retention_days) else []),
        ):
            yield RunningService("prompt", health_checks=[webhook.health_check] if webhook else [])
