"""Selects and applies `whenever` rules."""

from dataclasses import dataclass

from cuecard.language.answer_parser import is_only_phrase
from cuecard.messages.tools import ToolCall, ToolOutcome
from cuecard.messages.turn_traces import IntentResult
from cuecard.schema.scenario import END_STAGE, Rule
from cuecard_prompt.engine.intents import Intents, RuleMatch
from cuecard_prompt.engine.question_input import QuestionInput
from cuecard_prompt.engine.stage_transitions import enter_stage, resolve_stage
from cuecard_prompt.engine.step import ScenarioStep
from cuecard_prompt.engine.templates.evaluator import evaluate_condition


@dataclass(frozen=True)
class RuleCall:
    """A rule that waits for its tool. It holds a copy of the rule, which an edit may remove."""

    call: ToolCall
    rule: Rule
    said: str


def select_rule(
    step: ScenarioStep, user_text: str, intents: Intents, question_input: QuestionInput | None
) -> Rule | None:
    """Return the rule that `user_text` asks for, and record the match in `step.intent`."""
    rules, language = step.context.rules, step.context.language
    for rule in rules:
        if rule.heard and is_only_phrase(user_text, rule.heard, language) and _applies(step, rule):
            step.intent = IntentResult(tier="phrase", source=rule.heard[0], name="whenever")
            return rule
    for match in intents.rules:
        rule = rules[match.index]
        if _overrides_input(match, rule, question_input) and _applies(step, rule):
            step.intent = IntentResult(
                tier="embedding", source=match.example, name="whenever", score=match.score
            )
            return rule
    return None


def start_rule(step: ScenarioStep, rule: Rule, *, has_pending_call: bool) -> RuleCall | None:
    """Apply `rule`, or return its tool call, which must succeed first."""
    step.verdict = "command"
    if rule.call is None:
        step.reply.add_line(rule.say, step.build_scope())
        _continue_run(step, rule.to)
        return None
    step.say_line("waiting")
    if has_pending_call:  # That call may have an effect, so it is neither canceled nor repeated.
        return None
    return RuleCall(step.build_call(rule.call), rule, step.turn_variables["said"])


def finish_rule(step: ScenarioStep, rule_call: RuleCall, outcome: ToolOutcome) -> str | None:
    """Speak the outcome of a rule's call, and return the stage to go to, if any."""
    rule = rule_call.rule
    assert rule.call
    if outcome.status == "done":
        scope = step.build_scope() | {"said": rule_call.said, "result": outcome.result}
        line_count = len(step.reply.opening_lines)
        step.reply.add_line(rule.say, scope)
        # A tool, such as a calculator, must not answer the open question for the user.
        question, added_text = step.question, " ".join(step.reply.opening_lines[line_count:])
        if question and not rule.to and step.reveals_answer(added_text, question):
            del step.reply.opening_lines[line_count:]
            step.say_line("help", question)
        target = rule.to
    elif (target := None if outcome.status == "cancelled" else rule.call.on_failure) is None:
        step.say_line("failed")
    is_valid = target == END_STAGE or step.scenario.find_stage(target)
    return target if is_valid and not step.progress.finished else None


def _applies(step: ScenarioStep, rule: Rule) -> bool:
    # An ended run cannot move, and a rule that would be silent leaves the reply to the LLM.
    is_silent = not (rule.say or rule.call or step.scenario.stages or step.scenario.ending)
    if rule.to and (step.progress.finished or is_silent):
        return False
    return rule.when is None or evaluate_condition(rule.when, step.build_scope())


def _overrides_input(match: RuleMatch, rule: Rule, question_input: QuestionInput | None) -> bool:
    """Return whether `match` is stronger evidence than the reading of `question_input`."""
    if question_input is None or question_input.kind in ("unclear", "off_topic", "question"):
        return True
    if question_input.kind == "answer" and not question_input.is_free_text:
        return False
    return match.is_paraphrase or (question_input.kind == "stop" and rule.to == END_STAGE)


def _continue_run(step: ScenarioStep, target: str | None) -> None:
    if target:
        enter_stage(step, target, is_early_exit=True)
    elif resolve_stage(step):
        step.ask_question()
