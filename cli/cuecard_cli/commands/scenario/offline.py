"""Runs `cuecard scenario check` and `test`, which need no server."""

import sys
from collections.abc import Iterator
from importlib.resources.abc import Traversable
from pathlib import Path

from cuecard.errors import InvalidArgumentError
from cuecard.language.locale import SUPPORTED_LANGUAGES
from cuecard.schema.scenario import Rule, Scenario
from cuecard.schema.yaml_loader import load_yaml_file
from cuecard.settings import Settings, load_settings
from cuecard_cli.commands.scenario.script_runner import ScenarioTestFile, ScenarioTestRunner
from cuecard_cli.output import print_result
from cuecard_prompt.scenarios import directory_source
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.scenarios.validation import validate_edited_scenario, validate_scenario
from cuecard_prompt.understanding.intent_model import load_intent_model
from cuecard_prompt.understanding.rule_matcher import RuleMatcher


def check_files(files: list[Path], *, as_json: bool) -> None:
    settings, are_all_valid = load_settings(), True
    for file in files:
        try:
            document = _load_document(file, settings)
            notes = list(_find_warnings(document, file, settings))
            line = "\n  ".join((f"{file}: ok", *notes))
            fields = {"ok": True, "notes": notes, **document.model_dump(exclude_defaults=True)}
        except InvalidArgumentError as error:
            line, fields, are_all_valid = str(error), {"ok": False, "error": str(error)}, False
        print_result(line, {"file": str(file), **fields}, as_json=as_json)
    if not are_all_valid:
        sys.exit(1)


def run_tests(paths: list[Path], *, show: bool, as_json: bool) -> None:
    settings, failures = load_settings(), []
    default_directory = settings.scenarios_dir or directory_source.BUNDLED_DIRECTORY
    for directory, file in _find_test_files(paths or [default_directory]):
        scenario = _load_tested_scenario(directory, file, settings)
        agent = _load_agent(directory, settings)
        for test in load_yaml_file(file, ScenarioTestFile).tests:
            runner = ScenarioTestRunner(scenario, agent, test, settings)
            failures.append(failure := runner.run())
            lines = [f"{'FAIL' if failure else 'ok  '}  {scenario.name}: {test.name}"]
            lines += runner.transcript if failure or show else []
            lines += [f"{file}: {failure}"] if failure else []
            fields = {"scenario": scenario.name, "test": test.name, "ok": not failure}
            details = {"failure": failure, "transcript": runner.transcript}
            print_result("\n      ".join(lines), fields | details, as_json=as_json)
    if not failures:
        raise InvalidArgumentError(
            "There are no tests. Those of NAME.yaml go beside it, in NAME.test.yaml."
        )
    if any(failures):
        sys.exit(1)


def _load_document(file: Path, settings: Settings) -> Scenario | Agent | ScenarioTestFile:
    if directory_source.is_test_file(file):
        return load_yaml_file(file, ScenarioTestFile)
    if directory_source.is_agent_file(file):
        return directory_source.read_document(file, settings)
    agent = _load_agent(file.parent, settings)
    return load_yaml_file(
        file, Scenario, lambda scenario: validate_edited_scenario(scenario, settings, agent)
    )


def read_scenario(file: Traversable, settings: Settings) -> Scenario:
    return load_yaml_file(file, Scenario, lambda scenario: validate_scenario(scenario, settings))


def _load_agent(directory: Traversable, settings: Settings) -> Agent:
    files = directory_source.list_yaml_files(directory) if directory.is_dir() else ()
    for file in filter(directory_source.is_agent_file, files):
        if isinstance(agent := directory_source.read_document(file, settings), Agent):
            return agent
    return directory_source.load_bundled_agent()


def _find_warnings(
    document: Scenario | Agent | ScenarioTestFile, file: Path, settings: Settings
) -> Iterator[str]:
    if isinstance(document, Scenario):
        yield from _find_language_warnings(document, settings)
        language = document.language or settings.language
        agent_rules = _load_agent(file.parent, settings).whenever
        yield from _find_rule_warnings(document.whenever, agent_rules, language, settings)
    elif isinstance(document, Agent):
        yield from _find_rule_warnings(document.whenever, [], settings.language, settings)


def _find_rule_warnings(
    own_rules: list[Rule], agent_rules: list[Rule], language: str, settings: Settings
) -> Iterator[str]:
    if not any(rule.examples for rule in own_rules):
        return
    model, rules = load_intent_model(settings), [*own_rules, *agent_rules]
    if not model.can_read(language):
        yield (
            f"The embedding model cannot read '{language}', so 'examples' match almost only as "
            "written; set CUECARD_EMBEDDING_MODEL to the multilingual model."
        )
    for first, second in RuleMatcher(model).find_confusable_rules(rules):
        # Different conditions are a deliberate way to share examples.
        if first < len(own_rules) and rules[first].when == rules[second].when:
            origin = "" if second < len(own_rules) else " in agent.yaml"
            yield (
                f"The 'whenever' rules for '{rules[first].examples[0]}' and for "
                f"'{rules[second].examples[0]}'{origin} cannot be told apart; merge them, or "
                "make their examples differ."
            )


def _find_language_warnings(scenario: Scenario, settings: Settings) -> Iterator[str]:
    language = scenario.language or settings.language
    if not (scenario.voice or settings.tts_voice).startswith(f"{language}_") and scenario.language:
        yield f"No voice for '{language}' is named, so it may be read with a strong accent."
    if language not in SUPPORTED_LANGUAGES:
        yield f"The built-in lines and phrases are not in '{language}'; set 'lines' and 'phrases'."


def _find_test_files(
    paths: list[Path] | list[Traversable],
) -> Iterator[tuple[Traversable, Traversable]]:
    """Yield the directory and path of each test file. A scenario's path selects its tests."""
    for path in paths:
        if not (path.is_dir() or path.is_file()):
            raise InvalidArgumentError(f"There is no file or directory {path}")
        directory = path if path.is_dir() else Path(str(path)).parent
        for file in filter(
            directory_source.is_test_file, directory_source.list_yaml_files(directory)
        ):
            if path.is_dir() or _get_base_name(file) == _get_base_name(path):
                yield directory, file


def _load_tested_scenario(
    directory: Traversable, test_file: Traversable, settings: Settings
) -> Scenario:
    base_name = _get_base_name(test_file)
    for file in directory_source.list_yaml_files(directory):
        if not directory_source.is_test_file(file) and _get_base_name(file) == base_name:
            return read_scenario(file, settings)
    raise InvalidArgumentError(f"{test_file}: there is no {base_name}.yaml beside it")


def _get_base_name(file: Traversable) -> str:
    return Path(file.name).stem.lower().removesuffix(".test")
