"""Adds a skill's lines to a scenario step, and builds the tool call between them."""

from dataclasses import dataclass

from cuecard.messages.tools import ToolCall, ToolOutcome
from cuecard.messages.turn_traces import IntentResult
from cuecard_prompt.engine.step import ScenarioStep
from cuecard_prompt.skills.replies import LINES, render_reply
from cuecard_prompt.skills.requests import (
    CalculationRequest,
    DeclinedRequest,
    SkillRequest,
    ToolRequest,
    get_skill_name,
)


@dataclass(frozen=True)
class SkillCall:
    """A request that waits for its tool."""

    call: ToolCall
    request: ToolRequest


def start_skill(step: ScenarioStep, request: SkillRequest, call_id: str) -> SkillCall | None:
    """Replace the LLM's reply in `step`, and return the call that `request` needs, if any."""
    skill = get_skill_name(request)
    step.reply.cancel_free_reply()
    step.verdict = "command"
    step.intent = IntentResult(name="skill", tier="grammar", source=skill)
    if isinstance(request, DeclinedRequest):
        step.reply.add_text(step.reply.filter_text(LINES[request.line_name]))
        return None
    step.say_line("waiting")
    arguments = (
        {"expression": request.expression} if isinstance(request, CalculationRequest) else {}
    )
    return SkillCall(ToolCall(id=call_id, tool=skill, arguments=arguments), request)


def finish_skill(step: ScenarioStep, skill_call: SkillCall, outcome: ToolOutcome) -> None:
    if text := render_reply(skill_call.request, outcome):
        step.reply.add_text(step.reply.filter_text(text))
    else:
        step.say_line("failed")
