"""Ends a run at the user's request, after a confirmation unless the request is certain."""

from cuecard.messages.turn_traces import IntentResult
from cuecard_prompt.engine.intents import MeaningMatch
from cuecard_prompt.engine.question_input import QuestionInput, read_confirmation
from cuecard_prompt.engine.stage_transitions import resolve_stage
from cuecard_prompt.engine.step import ScenarioStep


def find_stop_request(
    step: ScenarioStep, user_input: QuestionInput | None, match: MeaningMatch | None
) -> MeaningMatch | None:
    """Return the match that asks to stop a stage that has a question or free conversation."""
    if user_input:
        return user_input.match if user_input.kind == "stop" else None
    # In a robot's scenario, "stop" is a command to the robot.
    is_free_stage = step.stage and not (step.stage.call or step.scenario.robot)
    return (
        match if is_free_stage and match and match.meaning == "stop" and match.is_certain else None
    )


def handle_stop_request(
    step: ScenarioStep, match: MeaningMatch, user_input: QuestionInput | None
) -> None:
    step.verdict = "command"
    step.intent = IntentResult(tier="embedding", name="stop", source="stop", score=match.score)
    # Where any words are acceptable, even a certain match may be meant as an answer.
    if match.is_certain and not match.is_negated and user_input and not user_input.is_free_text:
        _stop_run(step)
    else:
        step.say_line("confirm_stop")
        step.progress.is_confirming_stop = True


def handle_confirmation(step: ScenarioStep, user_text: str, match: MeaningMatch | None) -> bool:
    """Apply a yes or a no to whether to stop, and return False for any other `user_text`."""
    if (answer := read_confirmation(user_text, step.context.language, match)) is None:
        return False
    step.verdict = "command"
    if answer == "yes":
        _stop_run(step)
    else:
        step.say_line("continuing")
        if resolve_stage(step):
            step.ask_question()
    return True


def _stop_run(step: ScenarioStep) -> None:
    step.say_line("stopped")  # Skip the ending, which would imply success.
    step.progress.stop_run()
