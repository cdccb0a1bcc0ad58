"""Resolves scenario names. Stored scenarios override the directory's, then the bundled ones."""

import asyncio
import difflib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from cuecard.errors import CuecardError, InvalidArgumentError, NotFoundError, RequestError
from cuecard.messages.scenario_registry import (
    GetScenarioVersion,
    RegistryEntry,
    ScenarioList,
    ScenarioSource,
    ScenarioSourceText,
)
from cuecard.observability.logging import log
from cuecard.schema.scenario import Rule, Scenario
from cuecard.schema.yaml_loader import MAX_YAML_FILE_BYTES
from cuecard.settings import Settings
from cuecard.store import Record, Store, load_record
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.scenarios.directory_source import (
    BUNDLED_DIRECTORY,
    Document,
    ScenarioDirectory,
    is_agent_file,
    load_bundled_agent,
    load_bundled_scenarios,
)
from cuecard_prompt.scenarios.store_source import StoredScenarioRepository

POLL_INTERVAL_SECONDS = 1.0


class LastGoodDocument(Record):
    """The last valid version of a file, so that a broken edit is ignored even after a restart."""

    kind = "last-good"

    scenario: Scenario | None = None
    agent: Agent | None = None


class ScenarioRegistry:
    """Holds the agent and the scenarios from all sources, and reloads them when they change."""

    def __init__(self, settings: Settings, store: Store | None = None) -> None:
        self.default_name = settings.default_scenario
        self.agent = load_bundled_agent()
        self.revision = 0
        """The store revision that orders this replica's last change among all replicas."""
        self.problems: list[str] = []
        self.on_change: Callable[[], None] = lambda: None
        """Called after the agent or a scenario has changed."""
        self._store = store
        self._directory = ScenarioDirectory(settings)
        self._stored_scenarios = StoredScenarioRepository(store, settings) if store else None
        self._last_good_documents: dict[Path, Document | None] = {}
        self._scenarios: dict[str, Scenario] = {}
        self._entries: dict[str, RegistryEntry] = {}
        self._errors_by_name: dict[str, str] = {}
        self._refresh_lock = asyncio.Lock()

    def get(self, name: str) -> Scenario | None:
        return self._scenarios.get(name)

    def list_rules(self) -> list[Rule]:
        documents: list[Document] = [self.agent, *self._scenarios.values()]
        return [rule for document in documents for rule in document.whenever]

    def require_scenario(self, name: str) -> Scenario:
        if scenario := self.get(name):
            return scenario
        if name in self._errors_by_name:
            raise InvalidArgumentError(
                f"The scenario '{name}' cannot be used: {self._errors_by_name[name]}"
            )
        names = difflib.get_close_matches(name, self._scenarios, 1) or sorted(self._scenarios)[:20]
        raise NotFoundError(f"There is no scenario '{name}'. Try: {', '.join(names)}")

    async def fetch_source(self, name: str) -> ScenarioSourceText:
        await self.refresh()
        scenario, entry = self.require_scenario(name), self._entries[name]
        if self._stored_scenarios and entry.version:
            stored = await self._stored_scenarios.fetch_version(
                GetScenarioVersion(name=name, version=entry.version)
            )
            return ScenarioSourceText(text=stored.text, version=stored.version)
        matching_paths = (
            path for path, document in self._last_good_documents.items() if document is scenario
        )
        file = next(matching_paths, BUNDLED_DIRECTORY / f"{name}.yaml")
        try:
            text = await asyncio.to_thread(file.read_text, "utf-8-sig")
            return ScenarioSourceText(text=text[:MAX_YAML_FILE_BYTES])
        except OSError, UnicodeError:
            raise InvalidArgumentError(f"{file} cannot be read as UTF-8") from None

    def build_listing(self) -> ScenarioList:
        entries = [entry for _, entry in sorted(self._entries.items())]
        return ScenarioList(default=self.default_name, scenarios=entries, problems=self.problems)

    async def poll_sources(self) -> NoReturn:
        """Poll, because file events miss network mounts and a ConfigMap's symlink swap."""
        while True:
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
            with suppress(CuecardError):
                await self.refresh()

    async def refresh(self) -> None:
        async with self._refresh_lock:
            builder = _RegistryBuilder()
            for scenario in load_bundled_scenarios().values():
                builder.add_scenario(scenario, "bundled")
            await self._add_directory(builder)
            for (name, version), stored in (await self._load_stored_scenarios()).items():
                if isinstance(stored, Scenario):
                    builder.add_scenario(stored, "stored", version)
                else:
                    builder.exclude_scenario(name, stored)
            if has_changed := (builder.agent, builder.scenarios) != (self.agent, self._scenarios):
                self.revision = await self._store.allocate_revision() if self._store else 1
            for problem in builder.problems:
                if self._store and problem not in self.problems:
                    log.warning("scenario not loaded", problem=problem)
            self.agent, self._scenarios, self._entries = (
                builder.agent,
                builder.scenarios,
                builder.entries,
            )
            self.problems, self._errors_by_name = builder.problems, builder.errors_by_name
            if has_changed:
                self.on_change()

    async def _load_stored_scenarios(self) -> dict[tuple[str, int], Scenario | RequestError]:
        return (
            await self._stored_scenarios.load_active_scenarios() if self._stored_scenarios else {}
        )

    async def _add_directory(self, builder: _RegistryBuilder) -> None:
        documents = await asyncio.to_thread(self._directory.read_documents)
        for path in self._last_good_documents.keys() - documents.keys():
            await self._update_last_good(path, None)
        paths_by_name: dict[str, Path] = {}
        for path, document in documents.items():
            if not isinstance(document, RequestError):
                await self._update_last_good(path, document)
            elif last_good := await self._load_last_good(path):
                builder.problems.append(f"{document} (the last good version is in use)")
                document = last_good
            elif is_agent_file(path) and not self.revision:
                raise document  # Starting without `agent.yaml` would drop the operator's rules.
            else:
                builder.exclude_scenario("" if path.stem in paths_by_name else path.stem, document)
                continue
            name = document.name if isinstance(document, Scenario) else path.stem.lower()
            if (first_path := paths_by_name.setdefault(name, path)) != path:
                builder.problems.append(
                    f"{path}: the name '{name}' is already used by {first_path.name}"
                )
            elif isinstance(document, Agent):
                builder.agent = document
            else:
                builder.add_scenario(document, "folder")

    async def _load_last_good(self, path: Path) -> Document | None:
        if path not in self._last_good_documents:
            record = self._store and await load_record(self._store, LastGoodDocument, str(path))
            self._last_good_documents[path] = (record.scenario or record.agent) if record else None
        return self._last_good_documents[path]

    async def _update_last_good(self, path: Path, document: Document | None) -> None:
        key = LastGoodDocument.build_key(str(path))
        if document is None:
            del self._last_good_documents[path]
            if self._store:
                await self._store.delete(key)
        elif self._last_good_documents.get(path) is not document:
            if self._store:
                field_name = "agent" if isinstance(document, Agent) else "scenario"
                await self._store.put(
                    key, LastGoodDocument.model_validate({field_name: document}).encode()
                )
            self._last_good_documents[path] = document


class _RegistryBuilder:
    """Accumulates the result of one refresh. Later sources override earlier ones."""

    def __init__(self) -> None:
        self.agent = load_bundled_agent()
        self.scenarios: dict[str, Scenario] = {}
        self.entries: dict[str, RegistryEntry] = {}
        self.errors_by_name: dict[str, str] = {}
        self.problems: list[str] = []

    def add_scenario(
        self, scenario: Scenario, source: ScenarioSource, version: int | None = None
    ) -> None:
        overridden = self.entries.get(scenario.name)
        hidden_sources = [overridden.source, *overridden.hides] if overridden else []
        self.scenarios[scenario.name] = scenario
        self.entries[scenario.name] = RegistryEntry(
            name=scenario.name, source=source, version=version, hides=hidden_sources
        )

    def exclude_scenario(self, name: str, error: RequestError) -> None:
        """Remove `name`, since a broken override must not expose the scenario that it overrides."""
        self.scenarios.pop(name, None)
        self.entries.pop(name, None)
        self.errors_by_name[name] = str(error)
        self.problems.append(str(error))
