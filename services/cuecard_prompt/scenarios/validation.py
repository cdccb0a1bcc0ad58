"""Validates scenarios, agents and profiles, including their share of the token budget."""

from typing import Any

from cuecard.messages.users import Profile
from cuecard.schema.scenario import Scenario
from cuecard.schema.yaml_loader import DocumentError
from cuecard.settings import Settings
from cuecard_prompt.context.builder import build_agent_layer, build_user_layer
from cuecard_prompt.context.token_estimator import count_tokens
from cuecard_prompt.engine import validator
from cuecard_prompt.engine.lint import lint_scenario
from cuecard_prompt.engine.templates.values import to_text
from cuecard_prompt.scenarios.agent_config import Agent, Safety

AGENT_FILE_STEM = "agent"
# The agent's rules are enforced at run time, so editing them never invalidates a scenario.
_UNRESTRICTED_AGENT = Agent(safety=Safety(screen=False))


def validate_scenario(
    scenario: Scenario,
    settings: Settings,
    variables: dict[str, Any] | None = None,
    agent: Agent = _UNRESTRICTED_AGENT,
) -> None:
    if scenario.name == AGENT_FILE_STEM:
        raise DocumentError(
            ("name",), f"'{AGENT_FILE_STEM}' is reserved for agent.yaml; choose another"
        )
    variables = variables or {}
    longest_instructions = max(
        (stage.instructions or "" for stage in scenario.stages), key=len, default=""
    )
    variable_lines = [
        f"{name}: {to_text(value)}"
        for name, value in variables.items()
        if name not in scenario.variables
    ]
    layer = " ".join((scenario.instructions, longest_instructions, *variable_lines))
    _check_token_limit("instructions", layer, settings.prompt_tokens // 2)
    validator.check_scenario(agent.build_context(scenario, settings), variables)


def validate_edited_scenario(
    scenario: Scenario, settings: Settings, agent: Agent = _UNRESTRICTED_AGENT
) -> None:
    """Validate `scenario`, and also reject mistakes that do not prevent it from loading."""
    validate_scenario(scenario, settings, agent=agent)
    lint_scenario(agent.build_context(scenario, settings))


def validate_agent(agent: Agent, settings: Settings) -> None:
    _check_token_limit(
        "identity, style and rules", build_agent_layer(agent), settings.prompt_tokens // 4
    )
    # The rules must be valid in any scenario, and so in one with no stages or variables.
    scenario = Scenario(name=AGENT_FILE_STEM, instructions="None.", whenever=agent.whenever)
    validator.check_scenario(_UNRESTRICTED_AGENT.build_context(scenario, settings), {})


def validate_profile(profile: Profile, settings: Settings) -> None:
    _check_token_limit(
        "biography and constraints", build_user_layer(profile, ""), settings.prompt_tokens // 8
    )


def _check_token_limit(field_name: str, layer: str, max_tokens: int) -> None:
    if (token_count := count_tokens(layer)) > max_tokens:
        raise DocumentError(
            (field_name,),
            f"about {token_count} tokens, and the limit is {max_tokens}; "
            "shorten them or raise CUECARD_PROMPT_TOKENS",
        )
