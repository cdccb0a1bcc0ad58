"""Consumes scenario changes from the durable log, applies them and publishes the response."""

import asyncio
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from cuecard.bus import LoggedDelivery
from cuecard.bus.rpc import publish_message, send_request
from cuecard.cluster.session_presence import SessionPresence
from cuecard.concurrency.tasks import open_task_group
from cuecard.errors import (
    InvalidArgumentError,
    NotFoundError,
    UnavailableError,
    UnsupportedFormatError,
    format_validation_error,
)
from cuecard.messages.cues import CueAvailable
from cuecard.messages.scenario_changes import (
    ALL_SESSIONS,
    MAX_CHANGE_BYTES,
    ChangeTarget,
    ScenarioChange,
    ScenarioChanged,
    ScenarioRejected,
    ScenarioStarted,
    ScenarioSwitched,
    Variables,
)
from cuecard.observability.logging import log
from cuecard.observability.metrics import SCENARIO_CHANGES
from cuecard.observability.redaction import build_log_fields
from cuecard.runtime.context import Runtime
from cuecard.schema.scenario import Scenario
from cuecard.store import load_records
from cuecard_prompt.conversation.manager import ConversationManager
from cuecard_prompt.conversation.state import Conversation, speaks_first
from cuecard_prompt.conversation.visit_manager import GATEWAY_TIMEOUT_SECONDS, VisitManager
from cuecard_prompt.scenarios.pending_change import PendingChangeRepository, PendingScenarioChange
from cuecard_prompt.scenarios.registry import ScenarioRegistry
from cuecard_prompt.scenarios.validation import validate_scenario
from cuecard_prompt.understanding.interpretation import UtteranceInterpreter

MAX_CONCURRENT_SESSIONS = 16


class ScenarioChangeConsumer:
    """Validates each scenario change and applies it to the sessions that it targets."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: ConversationManager,
        pending_changes: PendingChangeRepository,
        visits: VisitManager,
        registry: ScenarioRegistry,
        interpreter: UtteranceInterpreter,
    ) -> None:
        self._runtime = runtime
        self._visits = visits
        self._registry = registry
        self._interpreter = interpreter
        self._conversations = conversations
        self._pending_changes = pending_changes

    async def handle_delivery(self, delivery: LoggedDelivery) -> None:
        try:
            pending, targets = await self._resolve_change(_parse_change(delivery.data), delivery)
            is_broadcast = len(targets) > MAX_CONCURRENT_SESSIONS and not pending.change.user
            await (self._broadcast_change if is_broadcast else self._apply_then_confirm)(
                pending, targets
            )
        except UnavailableError:
            raise  # The log redelivers the change.
        except Exception as error:  # Redelivery would repeat forever and block later changes.
            log.warning("scenario change rejected", **build_log_fields(error))
            await self._publish_response(
                ScenarioRejected(reason=str(error), **_extract_target_fields(delivery.data))
            )

    async def _resolve_change(
        self, change: ScenarioChange, delivery: LoggedDelivery
    ) -> tuple[PendingScenarioChange, list[str]]:
        scenario = change.scenario
        if isinstance(scenario, str):
            await self._registry.refresh()
            scenario = self._registry.require_scenario(scenario)
        pending = PendingScenarioChange(
            position=delivery.position, change=change, scenario=scenario
        )
        targets = await self._find_target_sessions(pending)
        if scenario:
            await self._validate_scenario(scenario, change.variables)
            self._interpreter.prepare_rules(scenario.whenever)
        else:
            await self._validate_variables(targets, change.variables)
        return pending, targets

    async def _apply_then_confirm(self, pending: PendingScenarioChange, targets: list[str]) -> None:
        change, updated_sessions = (
            pending.change,
            await self._apply_to_sessions(pending, targets, notifies_client=True),
        )
        if not updated_sessions and change.session != ALL_SESSIONS:
            ((kind, name),) = change.selectors.items()
            target = name if kind == "session" else f"of the {kind} {name}"
            raise NotFoundError(f"There is no live session {target}")
        await self._confirm_change(pending, updated_sessions)

    async def _broadcast_change(self, pending: PendingScenarioChange, targets: list[str]) -> None:
        """Store the change so it takes effect at once, confirm it, then update each session."""
        pending_changes, scenario = self._pending_changes, pending.scenario
        revision = await pending_changes.save_change(pending)
        await self._confirm_change(pending, targets)
        for session in targets if scenario else ():
            assert scenario
            await self._notify_client(session, scenario, greets=speaks_first(scenario))
        await self._apply_to_sessions(pending, targets, notifies_client=False)
        await pending_changes.delete_change(revision)

    async def _confirm_change(self, pending: PendingScenarioChange, sessions: list[str]) -> None:
        change, name = pending.change, pending.scenario.name if pending.scenario else None
        log.info("scenario changed", scenario=name, sessions=len(sessions))
        await self._publish_response(
            ScenarioChanged(id=change.id, scenario=name, sessions=sessions, **change.selectors)
        )

    async def _publish_response(self, response: ScenarioChanged | ScenarioRejected) -> None:
        SCENARIO_CHANGES.labels(response.topic.rpartition(".")[2]).inc()
        await publish_message(self._runtime.bus, response)

    async def _find_target_sessions(self, pending: PendingScenarioChange) -> list[str]:
        if (session := pending.change.session) and session != ALL_SESSIONS:
            return [session]
        presences = await SessionPresence.load_all(self._runtime.store)
        return [
            presence.session
            for presence in presences
            if pending.is_addressed_to(presence, presence.session, presence.user)
        ]

    async def _validate_scenario(self, scenario: Scenario, variables: dict[str, Any]) -> None:
        await asyncio.to_thread(validate_scenario, scenario, self._runtime.settings, variables)

    async def _validate_variables(self, sessions: list[str], variables: Variables) -> None:
        """Validate `variables` against the scenario of every session before changing any."""
        validated: list[Scenario] = []
        for state in await load_records(self._runtime.store, Conversation, sessions):
            scenario = state.scenario
            if scenario not in validated:
                await self._validate_scenario(scenario, variables)
                validated.append(scenario)

    async def _apply_to_sessions(
        self, pending: PendingScenarioChange, targets: list[str], *, notifies_client: bool
    ) -> list[str]:
        """Apply with bounded concurrency, so that live turns do not queue behind the writes."""
        remaining_sessions, updated_sessions = iter(targets), set()

        async def apply_remaining() -> None:
            for session in remaining_sessions:
                with suppress(NotFoundError, UnsupportedFormatError):  # Update the other sessions.
                    if await self._apply_to_session(
                        pending, session, notifies_client=notifies_client
                    ):
                        updated_sessions.add(session)

        async with open_task_group() as tasks:
            for _ in targets[:MAX_CONCURRENT_SESSIONS]:
                tasks.create_task(apply_remaining())
        return [session for session in targets if session in updated_sessions]

    async def _apply_to_session(
        self, pending: PendingScenarioChange, session: str, *, notifies_client: bool
    ) -> bool:
        bus, user = self._runtime.bus, pending.change.user
        state = await self._visits.refresh_state(session)
        if user and not (state.person and state.person.user == user and state.person.is_verified):
            return False
        if state.session.applied_position != pending.position:
            state = await self._conversations.update(session, pending.apply_to)
        if state.session.applied_position != pending.position:
            return True
        if pending.scenario is None:
            await publish_message(bus, CueAvailable(session=session))
            return True
        greets = state.build_view().greets
        if notifies_client:
            await self._notify_client(session, pending.scenario, greets=greets)
        # If `gateway` misses this, the version check still rejects its stale cue at commit.
        with suppress(UnavailableError):
            await send_request(
                bus, ScenarioSwitched(session=session, greets=greets), GATEWAY_TIMEOUT_SECONDS
            )
        return True

    async def _notify_client(self, session: str, scenario: Scenario, *, greets: bool) -> None:
        started = ScenarioStarted(
            session=session, scenario=scenario.name, greets=greets, takes_tasks=scenario.robot
        )
        await publish_message(self._runtime.bus, started)


def _parse_change(data: bytes) -> ScenarioChange:
    if len(data) > MAX_CHANGE_BYTES:
        raise InvalidArgumentError(f"A change may be at most {MAX_CHANGE_BYTES // 1024} KiB")
    try:
        return ScenarioChange.model_validate_json(data.decode("utf-8-sig"))
    except ValidationError as error:
        raise InvalidArgumentError(format_validation_error(error)) from None
    except UnicodeDecodeError:
        raise InvalidArgumentError("A change must be JSON in UTF-8") from None


def _extract_target_fields(data: bytes) -> dict[str, str]:
    """Return the fields of `data` that let the sender correlate a rejection with its change."""
    with suppress(ValueError):
        if isinstance(fields := from_json(data), dict):
            target_fields = {name: fields.get(name) for name in ChangeTarget.model_fields}
            return {
                name: value[:100] for name, value in target_fields.items() if isinstance(value, str)
            }
    return {}
