"""Reads the YAML files of a scenario directory."""

from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path

from cuecard.errors import InvalidArgumentError, RequestError
from cuecard.schema.scenario import Scenario
from cuecard.schema.yaml_loader import load_yaml_file
from cuecard.settings import Settings
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.scenarios.validation import AGENT_FILE_STEM, validate_agent, validate_scenario

BUNDLED_DIRECTORY = files("cuecard_scenarios")
YAML_SUFFIXES = (".yaml", ".yml")
type Document = Scenario | Agent


def is_agent_file(file: Traversable) -> bool:
    return Path(file.name).stem.lower() == AGENT_FILE_STEM


def is_test_file(file: Traversable) -> bool:
    return Path(file.name).stem.lower().endswith(".test")


def list_yaml_files(directory: Traversable) -> list[Traversable]:
    """List YAML files, except those of editors and ConfigMaps, which start with "." or "~"."""
    visible_files = (file for file in directory.iterdir() if not file.name.startswith((".", "~")))
    return sorted(
        (file for file in visible_files if file.name.lower().endswith(YAML_SUFFIXES)),
        key=lambda file: file.name,
    )


def read_document(file: Traversable, settings: Settings) -> Document:
    if is_agent_file(file):
        agent = load_yaml_file(
            file,
            Agent,
            lambda overrides: validate_agent(
                overrides.merge_with_defaults(load_bundled_agent()), settings
            ),
        )
        return agent.merge_with_defaults(load_bundled_agent())
    return load_yaml_file(file, Scenario, lambda scenario: validate_scenario(scenario, settings))


@cache
def load_bundled_agent() -> Agent:
    return load_yaml_file(BUNDLED_DIRECTORY / f"{AGENT_FILE_STEM}.yaml", Agent)


@cache
def load_bundled_scenarios() -> dict[str, Scenario]:
    scenarios = (
        load_yaml_file(file, Scenario)
        for file in list_yaml_files(BUNDLED_DIRECTORY)
        if not (is_agent_file(file) or is_test_file(file))
    )
    return {scenario.name: scenario for scenario in scenarios}


class ScenarioDirectory:
    """Reads `CUECARD_SCENARIOS_DIR`, parsing only the files that have changed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._cache: dict[Path, tuple[object, Document | RequestError]] = {}

    def read_documents(self) -> dict[Path, Document | RequestError]:
        if (directory := self._settings.scenarios_dir) is None:
            return {}
        try:
            paths = [
                Path(str(file))
                for file in list_yaml_files(directory.expanduser().absolute())
                if not is_test_file(file)
            ]
        except OSError as error:
            raise InvalidArgumentError(
                f"CUECARD_SCENARIOS_DIR is {directory}: {error.strerror}"
            ) from None
        self._cache = {path: self._read_if_changed(path) for path in paths}
        return {path: document for path, (_, document) in self._cache.items()}

    def _read_if_changed(self, path: Path) -> tuple[object, Document | RequestError]:
        try:
            file_stat = path.stat()  # Follows symlinks, which are all that a ConfigMap changes.
        except OSError as error:
            return None, InvalidArgumentError(f"{path}: {error.strerror}")
        fingerprint = (
            file_stat.st_ino,
            file_stat.st_mtime_ns,
            file_stat.st_ctime_ns,
            file_stat.st_size,
        )
        if (cached := self._cache.get(path)) and cached[0] == fingerprint:
            return cached
        try:
            return fingerprint, read_document(path, self._settings)
        except RequestError as error:
            return fingerprint, error
