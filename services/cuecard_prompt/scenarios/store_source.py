"""Stores the scenarios uploaded through the API, with the original text of every version."""

import asyncio
from collections.abc import Callable

from cuecard.clock import SYSTEM_CLOCK, Clock
from cuecard.errors import InvalidArgumentError, NotFoundError, RequestError, UnsupportedFormatError
from cuecard.messages.base import EmptyResponse
from cuecard.messages.scenario_registry import (
    GetScenarioVersion,
    ListScenarioVersions,
    ListWithdrawnScenarios,
    ScenarioNames,
    ScenarioValidationResult,
    ScenarioVersion,
    ScenarioVersionList,
    ScenarioVersionText,
    StoreScenario,
    ValidateScenario,
    WithdrawScenario,
)
from cuecard.schema.scenario import Scenario
from cuecard.schema.yaml_loader import DocumentError, parse_yaml
from cuecard.settings import Settings
from cuecard.store import Record, Store, load_record, save_record
from cuecard_prompt.scenarios.validation import validate_edited_scenario, validate_scenario

INDEX_RECORD_NAME = "all"


class StoredScenarioIndex(Record):
    """The active version of each stored scenario, in one record so one read detects changes."""

    kind = "stored-scenarios"

    in_use: dict[str, int] = {}

    def check_precondition(self, request: StoreScenario) -> None:
        version = self.in_use.get(request.name)
        revision = None if version is None else str(version)
        request.precondition.check_revision(revision, f"The stored scenario '{request.name}'")


class StoredVersion(Record):
    """One version of a stored scenario, named `name:version`."""

    kind = "stored-scenario"

    stored: ScenarioVersionText


class StoredScenarioRepository:
    """Validates, stores, lists and withdraws versions of scenarios."""

    def __init__(self, store: Store, settings: Settings, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._store = store
        self._settings = settings
        self._cache: dict[tuple[str, int], Scenario | RequestError] = {}

    async def load_active_scenarios(self) -> dict[tuple[str, int], Scenario | RequestError]:
        self._cache = {
            key: self._cache.get(key) or await self._load_scenario(*key)
            for key in (await self._load_index()).in_use.items()
        }
        return self._cache

    async def store_scenario(self, request: StoreScenario) -> ScenarioVersion:
        await self._parse_scenario(request.name, request.text, validate_edited_scenario)
        (await self._load_index()).check_precondition(request)
        name, version_numbers = request.name, await self._list_version_numbers(request.name)
        stored = ScenarioVersionText(
            version=max(version_numbers, default=0), stored_at=self._clock.now(), text=request.text
        )
        if (
            version_numbers
            and (newest := await self._load_version(name, stored.version)).text == request.text
        ):
            stored = newest
        else:
            stored.version += 1
            while not await save_record(
                self._store, f"{name}:{stored.version}", StoredVersion(stored=stored)
            ):
                stored.version += 1
        while True:
            index = await self._load_index()
            index.check_precondition(request)
            index.in_use[name] = max(stored.version, index.in_use.get(name, 0))
            if await save_record(self._store, INDEX_RECORD_NAME, index):
                return ScenarioVersion(version=stored.version, stored_at=stored.stored_at)

    async def check_scenario(self, request: ValidateScenario) -> ScenarioValidationResult:
        try:
            return ScenarioValidationResult(
                scenario=await self._parse_scenario(None, request.text, validate_edited_scenario)
            )
        except RequestError as error:
            return ScenarioValidationResult(problem=str(error))

    async def withdraw_scenario(self, request: WithdrawScenario) -> EmptyResponse:
        while True:
            index = await self._load_index()
            if index.in_use.pop(request.name, None) is None:
                raise NotFoundError(f"No stored scenario '{request.name}' is in use")
            if await save_record(self._store, INDEX_RECORD_NAME, index):
                return EmptyResponse()

    async def list_withdrawn(self, _: ListWithdrawnScenarios) -> ScenarioNames:
        names = {name.partition(":")[0] for name in await StoredVersion.list_names(self._store)}
        return ScenarioNames(names=sorted(names - (await self._load_index()).in_use.keys()))

    async def list_versions(self, request: ListScenarioVersions) -> ScenarioVersionList:
        versions = [
            await self._load_version(request.name, number)
            for number in await self._list_version_numbers(request.name)
        ]
        return ScenarioVersionList(
            versions=[
                ScenarioVersion(version=stored.version, stored_at=stored.stored_at)
                for stored in versions
            ]
        )

    async def fetch_version(self, request: GetScenarioVersion) -> ScenarioVersionText:
        return await self._load_version(request.name, request.version)

    async def _load_index(self) -> StoredScenarioIndex:
        return (
            await load_record(self._store, StoredScenarioIndex, INDEX_RECORD_NAME)
            or StoredScenarioIndex()
        )

    async def _list_version_numbers(self, name: str) -> list[int]:
        names = await StoredVersion.list_names(self._store, f"{name}:")
        return sorted(int(record_name.rpartition(":")[2]) for record_name in names)

    async def _load_version(self, name: str, version: int) -> ScenarioVersionText:
        if (record := await load_record(self._store, StoredVersion, f"{name}:{version}")) is None:
            raise NotFoundError(f"There is no version {version} of a stored scenario '{name}'")
        return record.stored

    async def _load_scenario(self, name: str, version: int) -> Scenario | RequestError:
        try:
            return await self._parse_scenario(
                name, (await self._load_version(name, version)).text, validate_scenario
            )
        except (RequestError, UnsupportedFormatError) as error:
            return InvalidArgumentError(f"stored scenario {name}, version {version}: {error}")

    async def _parse_scenario(
        self, name: str | None, text: str, validate: Callable[[Scenario, Settings], None]
    ) -> Scenario:
        def validate_with_name(scenario: Scenario) -> None:
            if name not in (None, scenario.name):
                raise DocumentError(("name",), f"it must be '{name}', as in the URL")
            validate(scenario, self._settings)

        return await asyncio.to_thread(parse_yaml, text.encode(), Scenario, validate_with_name)
