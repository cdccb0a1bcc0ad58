"""Decides whether a skill may handle a request, given the operator's settings and tools."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from cuecard_prompt.engine.context import ScenarioContext
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.skills.parser import parse_request
from cuecard_prompt.skills.requests import DeclinedRequest, SkillName, SkillRequest, get_skill_name

_BUILTIN_TOOL_NAMES = frozenset(("calculate", "clock", "reason"))
_COMPETING_TOOL_NAME: dict[SkillName, re.Pattern[str]] = {
    "clock": re.compile(r"clock|time(?!r|table|out)|(?<![a-z])date", re.IGNORECASE),
    "calculate": re.compile(r"calc|math|arithmetic", re.IGNORECASE),
    "decline": re.compile(""),  # Any tool may be able to fulfil the request.
}


def select_request(
    text: str, context: ScenarioContext, agent: Agent, allowed_tools: Collection[str]
) -> SkillRequest | None:
    """Return the request in `text` if its skill applies. `allowed_tools` are the LLM's."""
    scenario = context.scenario
    skills = {
        skill
        for skill, patterns in agent.skills
        if any(fnmatchcase(scenario.name, pattern) for pattern in patterns)
    }
    if any(stage.is_graded for stage in scenario.stages):
        skills.discard("calculate")
    if scenario.robot:
        skills.discard("decline")
    if not skills or context.language != "en" or scenario.secrets:
        return None
    if (request := parse_request(text)) is None or (skill := get_skill_name(request)) not in skills:
        return None
    operator_tools = set(allowed_tools) - _BUILTIN_TOOL_NAMES
    if skill in scenario.tools or any(map(_COMPETING_TOOL_NAME[skill].search, operator_tools)):
        return None
    return DeclinedRequest(skill, "forbidden") if skill in agent.tools.never else request
