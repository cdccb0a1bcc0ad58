"""Selects the messages that the LLM reads for a reply, or prefills before one."""

from cuecard.messages.sessions import HistoryMessage
from cuecard.messages.tools import ChatMessage
from cuecard.settings import Settings
from cuecard_prompt.context.builder import build_layers, build_prompt, insert_scene_message
from cuecard_prompt.conversation.state import Conversation
from cuecard_prompt.engine.guard_builder import GRADED_VERDICTS
from cuecard_prompt.engine.step import ScenarioStep

CONTINUE_PROMPT = "Go on."


def build_prompt_prefix(
    state: Conversation, user_text: str, settings: Settings
) -> list[ChatMessage]:
    """Return the start of the next prompt, or [] if `user_text` may not reach the LLM."""
    step = ScenarioStep(state.build_context(settings), state.progress, 0)
    history = [] if _is_grading(step) else state.visit.history
    if user_text:
        if step.question:
            return []
        history = [*history, HistoryMessage(id="partial", role="user", text=user_text)]
    return build_messages(state, build_layers(state, step), history, settings)


def build_messages(
    state: Conversation, layers: dict[str, str], history: list[HistoryMessage], settings: Settings
) -> list[ChatMessage]:
    history = insert_scene_message(history, state.session.scene)
    return build_prompt("\n\n".join(layers.values()), history, settings.prompt_tokens)


def build_reply_history(
    state: Conversation,
    step: ScenarioStep,
    user_text: str | None,
    instruction: str,
    instruction_id: str,
) -> list[HistoryMessage]:
    """Return the history that the LLM may read, followed by `instruction` if there is one."""
    history = state.visit.history
    if _is_grading(step):
        # Omit a graded answer, or the LLM would give its own verdict on it.
        history = history[-1:] if user_text and step.verdict not in GRADED_VERDICTS else []
    is_reply = history and history[-1].role == "user"
    if is_reply and not instruction:
        return history
    text = f"\n\n({instruction})" if is_reply else instruction or CONTINUE_PROMPT
    return [*history, HistoryMessage(id=instruction_id, role="user", text=text)]


def count_recap_exchanges(state: Conversation, step: ScenarioStep, layers: dict[str, str]) -> int:
    """Return the run's length if `step` changed the stage or its prompt, or else 0."""
    checkpoint = state.run.checkpoint
    assert checkpoint
    if not checkpoint.progress.steps:
        return 0
    previous = ScenarioStep(step.context, checkpoint.progress, step.now)
    has_new_stage = previous.progress.stage != step.progress.stage
    may_recap = has_new_stage or build_layers(state, previous) != layers
    return checkpoint.progress.steps if may_recap else 0


def _is_grading(step: ScenarioStep) -> bool:
    """Return whether a graded question is open.

    The history is then withheld, because a small LLM copies its verdicts and questions.
    """
    return bool((question := step.question) and question.correct_answers)
