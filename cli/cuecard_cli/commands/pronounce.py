"""Runs `cuecard pronounce`, which needs no server."""

from pathlib import Path

from cuecard.schema.yaml_loader import load_yaml_file
from cuecard.settings import load_settings
from cuecard_cli.output import print_result
from cuecard_gateway.text.verbalizer import verbalize_line


def print_spoken_forms(texts: list[str], scenario_file: Path | None, *, as_json: bool) -> None:
    settings = load_settings()
    language, pronunciations = settings.language, {}
    if directory := scenario_file.parent if scenario_file else settings.scenarios_dir:
        pronunciations = _load_agent_pronunciations(directory.expanduser())
    if scenario_file:
        from cuecard.schema.scenario import Scenario

        scenario = load_yaml_file(scenario_file, Scenario)
        language = scenario.language or language
        pronunciations = pronunciations | scenario.pronunciations
    for text in texts:
        spoken_text = verbalize_line(text, language, pronunciations)
        print_result(spoken_text, {"text": text, "spoken": spoken_text}, as_json=as_json)


def _load_agent_pronunciations(directory: Path) -> dict[str, str]:
    # Imported here, because the scenario engine is slow to import.
    from cuecard_prompt.scenarios.agent_config import Agent
    from cuecard_prompt.scenarios.directory_source import is_agent_file, list_yaml_files

    files = list_yaml_files(directory) if directory.is_dir() else []
    agent_file = next(filter(is_agent_file, files), None)
    return load_yaml_file(agent_file, Agent).pronunciations if agent_file else {}
