"""Stores the prompt and state of each turn until its visit ends."""

import asyncio
from collections.abc import Iterable

from cuecard.errors import NotFoundError
from cuecard.messages.cues import CommitTurn, RecordReply
from cuecard.messages.turn_traces import TurnDetail, TurnList, TurnSummary
from cuecard.store import Record, Store, load_record, load_records, save_record
from cuecard_prompt.conversation.state import Conversation
from cuecard_prompt.turns.cue_builder import TurnResult
from cuecard_prompt.understanding.interpretation import Interpretation

TRACE_TTL_SECONDS = 24 * 3600
MAX_LISTED_CHARACTERS = 500


class Trace(Record):
    """The stored trace of one turn, named by its reply id."""

    kind = "trace"

    detail: TurnDetail


class TraceRepository:
    """Saves and queries traces. The TTL removes any that the end of a visit did not delete."""

    def __init__(self, store: Store) -> None:
        self._store = store

    async def save_trace(
        self,
        before: Conversation,
        turn: CommitTurn,
        interpretation: Interpretation,
        result: TurnResult,
    ) -> None:
        utterance, outcome = turn.trigger.utterance, before.pending_outcome
        call, outcome = before.robot.build_trace() or (outcome and before.pending_call, outcome)
        detail = TurnDetail(
            turn=turn.trigger.turn,
            reply=turn.reply,
            at=turn.trigger.at,
            said=utterance.text if utterance else None,
            verdict=result.verdict,
            stage=result.state.progress.stage,
            improvised=bool(result.cue.messages),
            safety=interpretation.safety,
            intent=result.intent,
            layers=result.layers,
            cue=result.cue,
            before=before.progress.model_dump(),
            after=result.state.progress.model_dump(),
            call=call,
            outcome=outcome,
            fault=result.error_message,
        )
        await save_record(self._store, turn.reply, Trace(detail=detail), TRACE_TTL_SECONDS)

    async def record_playback(self, playback: RecordReply) -> None:
        if trace := await load_record(self._store, Trace, playback.reply):
            trace.detail.heard = playback.text
            trace.detail.blocked = playback.blocked or trace.detail.blocked
            trace.detail.seconds = playback.stages
            await save_record(self._store, playback.reply, trace, TRACE_TTL_SECONDS)

    async def delete_traces(self, reply_ids: Iterable[str]) -> None:
        await asyncio.gather(
            *(self._store.delete(Trace.build_key(reply_id)) for reply_id in reply_ids)
        )

    async def list_turns(self, state: Conversation) -> TurnList:
        turns = [
            TurnSummary.model_validate(detail, from_attributes=True)
            for detail in await self._load_details(state.visit.replies)
        ]
        for turn in turns:  # Truncate, so that the list fits in one bus message.
            turn.said = turn.said and turn.said[:MAX_LISTED_CHARACTERS]
            turn.heard = turn.heard and turn.heard[:MAX_LISTED_CHARACTERS]
        return TurnList(turns=turns)

    async def describe_turn(self, state: Conversation, turn_id: str) -> TurnDetail:
        reply_ids = [turn_id] if turn_id in state.visit.replies else state.visit.replies
        for detail in reversed(await self._load_details(reply_ids)):
            if turn_id in (detail.turn, detail.reply):
                return detail
        raise NotFoundError(f"This visit has no turn {turn_id}")

    async def _load_details(self, reply_ids: list[str]) -> list[TurnDetail]:
        return [trace.detail for trace in await load_records(self._store, Trace, reply_ids)]
