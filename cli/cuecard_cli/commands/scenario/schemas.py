"""Renders the JSON Schemas of the hand-written YAML files, for editors."""

import json

from pydantic import BaseModel

from cuecard.schema.scenario import Scenario
from cuecard_cli.commands.scenario.script_runner import ScenarioTestFile
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_robot.world.schema import WorldFile
from cuecard_tools.config import ToolsFile

MODELS_BY_FILE_KIND: dict[str, type[BaseModel]] = {
    "scenario": Scenario,
    "agent": Agent,
    "test": ScenarioTestFile,
    "tools": ToolsFile,
    "world": WorldFile,
}


def render_json_schema(kind: str) -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    schema |= MODELS_BY_FILE_KIND[kind].model_json_schema()
    return json.dumps(schema, indent=1, ensure_ascii=False) + "\n"
