"""The RPC client through which a gateway session calls the `prompt` service."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from cuecard.bus.rpc import send_hedged_request
from cuecard.cluster.session_host import SessionContext
from cuecard.errors import CuecardError, UnavailableError
from cuecard.messages.base import Payload, Request
from cuecard.messages.cues import (
    CommitResult,
    CommitTurn,
    Cue,
    ProposeToolCall,
    ReconcileSession,
    RecordReply,
    RequestCue,
    RequestPrefix,
    Trigger,
)
from cuecard.messages.tools import ChatMessage, ToolCall
from cuecard.observability.logging import log
from cuecard.observability.metrics import TURNS
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.turns.events import ReplyState

CUE_TIMEOUT_SECONDS = 8
REQUEST_TIMEOUT_SECONDS = 60
RECONCILE_DELAY_SECONDS = 3
FLUSH_TIMEOUT_SECONDS = 0.8
PREFIX_TIMEOUT_SECONDS = 1

type CueOrError = Cue | CuecardError


class PromptClient:
    """Sends one session's requests to `prompt`, one at a time and in call order.

    The lock is FIFO, so each cue reflects every commit and record that was started before it.
    """

    def __init__(self, session: SessionContext, moderation_client: ModerationClient) -> None:
        self._session = session
        self._moderation_client = moderation_client
        self._lock = asyncio.Lock()
        self._needs_reconciliation = asyncio.Event()
        self._needs_reconciliation.set()  # A previous worker may have been waiting for a result.

    @property
    def is_idle(self) -> bool:
        return not self._lock.locked()

    async def flush_requests(self) -> None:
        """Wait up to `FLUSH_TIMEOUT_SECONDS` for the pending requests to complete."""
        await asyncio.sleep(0)  # Let a commit task that was just spawned reach the lock.
        with suppress(TimeoutError):
            async with asyncio.timeout(FLUSH_TIMEOUT_SECONDS), self._lock:
                pass

    async def request_cue(self, trigger: Trigger) -> CueOrError:
        try:
            async with asyncio.timeout(CUE_TIMEOUT_SECONDS), self._lock:
                # Input moderation fails open, because the LLM's output is moderated regardless.
                if utterance := trigger.utterance:
                    trigger.concern = await self._moderation_client.classify_text(
                        utterance.text, category_on_error=None
                    )
                request = RequestCue(session=self._session.session_id, trigger=trigger)
                return await self._send_request(request, CUE_TIMEOUT_SECONDS)
        except TimeoutError:
            return UnavailableError(f"the prompt service sent no cue in {CUE_TIMEOUT_SECONDS} s")

    async def commit_turn(
        self, reply_id: str, trigger: Trigger, cue_future: asyncio.Future[CueOrError]
    ) -> CommitResult | None:
        """Return the result of the commit, or None if the cue request or the commit failed."""
        async with self._lock:
            if isinstance(cue := await cue_future, CuecardError):
                return None
            if cue.waits:
                self._needs_reconciliation.set()
            result = await self._send_request(
                CommitTurn(
                    session=self._session.session_id,
                    epoch=self._session.epoch,
                    reply=reply_id,
                    trigger=trigger,
                    visit=cue.visit,
                    version=cue.version,
                )
            )
        if isinstance(result, CuecardError):
            return None
        if result.committed and trigger.utterance:
            TURNS.inc()
        return result

    async def record_reply(self, reply: ReplyState, *, with_prefix: bool) -> list[ChatMessage]:
        """Record the played text. With `with_prefix`, return the next prompt's prefix."""
        request = RecordReply(
            session=self._session.session_id,
            epoch=self._session.epoch,
            reply=reply.id,
            text=reply.played_text or "",
            cut_off=not reply.is_finished,
            blocked=reply.violation,
            stages=reply.stage_seconds,
            with_prefix=with_prefix,
        )
        async with self._lock:
            response = await self._send_request(request)
        return [] if isinstance(response, CuecardError) else response.messages

    async def propose_tool_call(self, reply_id: str, call: ToolCall) -> None:
        async with self._lock:
            await self._send_request(
                ProposeToolCall(session=self._session.session_id, reply=reply_id, call=call)
            )
            self._needs_reconciliation.set()

    async def reconcile_overdue_work(self, is_idle: Callable[[], bool]) -> NoReturn:
        """Reconcile after a takeover, and while a result is overdue and the session is idle.

        Results arrive by event, but a replica that dies sends none, and the bus may drop one.
        """
        while True:
            await self._needs_reconciliation.wait()
            await asyncio.sleep(RECONCILE_DELAY_SECONDS)
            if is_idle():
                self._needs_reconciliation.clear()
                request = ReconcileSession(session=self._session.session_id)
                result = await self._send_request(request, RECONCILE_DELAY_SECONDS)
                is_waiting = not isinstance(result, CuecardError) and result.is_waiting
                if is_waiting or isinstance(result, UnavailableError):
                    self._needs_reconciliation.set()

    async def request_prompt_prefix(self, interim_transcript: str) -> list[ChatMessage]:
        async with self._lock:
            request = RequestPrefix(session=self._session.session_id, said=interim_transcript)
            response = await self._send_request(request, PREFIX_TIMEOUT_SECONDS)
        return [] if isinstance(response, CuecardError) else response.messages

    async def _send_request[Response: Payload](
        self, request: Request[Response], timeout_seconds: float = REQUEST_TIMEOUT_SECONDS
    ) -> Response | CuecardError:
        """Retry `request` through a restart of `prompt` or the store. All are idempotent."""
        try:
            return await send_hedged_request(self._session.bus, request, timeout_seconds)
        except CuecardError as error:
            log.warning("prompt request failed", request=type(request).__name__, cause=str(error))
            return error
