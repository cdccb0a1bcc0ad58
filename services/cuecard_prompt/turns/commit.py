"""Defines the transitions that commit a turn and record its playback, as pure functions."""

from cuecard.messages.cues import CommitTurn, RecordReply
from cuecard.messages.sessions import HistoryMessage
from cuecard.settings import Settings
from cuecard_prompt.context.builder import truncate_history
from cuecard_prompt.conversation.effects import (
    DeleteTraces,
    Effect,
    QueueSummary,
    SaveProgress,
    Transition,
)
from cuecard_prompt.conversation.state import AskedQuestion, Conversation
from cuecard_prompt.conversation.transitions import propagate_run
from cuecard_prompt.engine.progress_versions import increment_version
from cuecard_prompt.turns.cue_builder import TurnResult

MAX_TRACED_TURNS = 200


def can_commit(state: Conversation, turn: CommitTurn) -> bool:
    return turn.epoch >= state.epoch and turn.version == state.version


def commit_turn(
    state: Conversation, result: TurnResult, turn: CommitTurn, settings: Settings
) -> Transition:
    """Apply `result`, which `compute_turn` returned for `state` and the turn's trigger."""
    after, progress = result.state.copy_with_new_version(), state.progress
    visit, run = after.visit, after.run
    if progress.run != run.progress.run and run.checkpoint:  # The turn resumed a saved run.
        progress = run.checkpoint.progress
    is_attended = turn.trigger.utterance is not None or progress.started_at is None
    run.progress = increment_version(progress, run.progress, visit.id, is_attended=is_attended)
    after.epoch = turn.epoch
    after.robot.handle_commit(turn.reply)
    effects: list[Effect] = []
    if run.progress.versions != state.progress.versions or after.person != state.person:
        effects.append(SaveProgress(after))
    # `history_tokens` applies after the reply, when there is time to warm the KV cache.
    visit.history = truncate_history(visit.history, settings.prompt_tokens)
    effects += [_summarize_dropped(state, after), *propagate_run(state, after), *result.effects]
    if result.cue.is_empty and turn.trigger.utterance is None:
        # The turn has no speech, so the previous reply is still the current one.
        run.asked, run.greeting_reply = state.run.asked, state.run.greeting_reply
        after.tools.offered = state.tools.offered
        return Transition(after, effects)
    replies = [*visit.replies, turn.reply]
    visit.last_reply, visit.replies = turn.reply, replies[-MAX_TRACED_TURNS:]
    run.greeting_reply = turn.reply if run.greeted and not state.run.greeted else None
    return Transition(after, [*effects, DeleteTraces(replies[:-MAX_TRACED_TURNS])])


def record_reply(state: Conversation, playback: RecordReply, settings: Settings) -> Transition:
    """Record the played text of a reply in the history."""
    if playback.epoch < state.epoch:
        return Transition(state)
    after, text = state.copy_for_update(), playback.text.strip()
    visit, run = after.visit, after.run
    played = HistoryMessage(
        id=playback.reply, role="assistant", text=text, cut_off=playback.cut_off
    )
    history = [message for message in visit.history if text or message.id != played.id]
    if played.id != visit.last_reply:  # The interrupting turn can arrive before the last report.
        visit.history = [played if message.id == played.id else message for message in history]
        return Transition(after)
    history = [message for message in history if message.id != played.id]
    visit.history = truncate_history(history + ([played] if text else []), settings.history_tokens)
    if played.id == run.greeting_reply and playback.cut_off:
        run.greeted = bool(text)
    if run.asked and _was_question_played(run.asked, text):
        run.progress.played = run.asked.identity
    effects = after.robot.handle_playback(playback)
    # Correcting the history keeps a draft valid; a change that alters its step does not.
    if effects or run.greeted != state.run.greeted or run.progress.played != state.progress.played:
        after.version += 1
    return Transition(after, [*effects, _summarize_dropped(state, after)])


def _summarize_dropped(before: Conversation, after: Conversation) -> QueueSummary:
    retained_ids = {message.id for message in after.visit.history}
    dropped = [message for message in before.visit.history if message.id not in retained_ids]
    return QueueSummary(before.person, dropped)


def _was_question_played(asked: AskedQuestion, played_text: str) -> bool:
    """Require all of a graded question, such as a sum, but only half of an ungraded one."""
    words = asked.wording.split()
    min_word_count = len(words) if asked.marked else (len(words) + 1) // 2
    played_words = played_text.split()
    return any(
        played_words[-word_count:] == words[:word_count]
        for word_count in range(min_word_count, len(words) + 1)
    )
