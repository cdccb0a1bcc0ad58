"""Paces a session's replies in real time, and emits playout events to listeners."""

import asyncio
import math
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from cuecard.messages.avatar import AgentState
from cuecard.messages.replies import (
    ReplyAudio,
    ReplyCancelled,
    ReplyEnded,
    ReplyPaused,
    ReplyStarted,
)
from cuecard_web.media import playout_events as playout
from cuecard_web.media.playout_events import EndReason, PlayoutEvent, Reply

LOST_REPLY_MESSAGE = "Part of the reply was lost. The next turn will try again."


class PlayoutController:
    """Paces the active reply, and handles its pause, cancellation and truncation."""

    def __init__(self, *listeners: Callable[[PlayoutEvent], None]) -> None:
        self.listeners = list(listeners)
        """Each is called synchronously, in order, with every event."""
        self.active_reply: Reply | None = None
        self._previous_reply: Reply | None = None
        self._state: AgentState = "listening"
        self._changed = asyncio.Event()
        self._get_time = asyncio.get_running_loop().time

    @property
    def expected_frame(self) -> tuple[str, int] | None:
        """The id and next sequence number of a reply whose frames have not all arrived."""
        reply = self.active_reply
        return (reply.id, reply.frame_count) if reply and not reply.end else None

    def handle_reply_message(
        self, message: ReplyStarted | ReplyAudio | ReplyEnded | ReplyPaused | ReplyCancelled
    ) -> None:
        reply = self.active_reply
        if isinstance(message, ReplyStarted):
            self._finish_reply("client_cancelled")
            reply = Reply(message.reply, message.with_audio, message.paused, message.epoch)
            self.active_reply = reply
            self._emit(playout.PlayoutStarted(reply))
        elif reply is None or reply.id != message.reply:
            return
        elif isinstance(message, ReplyPaused):
            reply.is_paused = message.paused
            self._emit(playout.PauseChanged(reply))
        elif isinstance(message, ReplyEnded):
            reply.end = message
        elif isinstance(message, ReplyCancelled):
            self._finish_reply("turn_detected" if message.by_speech else "client_cancelled")
        elif message.sequence != reply.frame_count:
            self.cancel_reply(is_lost=True)
        else:
            reply.frame_count += 1
            reply.timing = reply.timing or message.timing
            reply.buffer.add_frame(message)
        self._emit_due_output()
        self._changed.set()

    def resume_reply(self) -> None:
        if self.active_reply:
            self.active_reply.is_paused = False
            self._changed.set()

    def cancel_reply(self, *, is_lost: bool = False) -> None:
        """End any active reply: for the client, or if `is_lost`, because frames will not arrive."""
        if is_lost:
            self._finish_reply("failed", LOST_REPLY_MESSAGE, is_cancelled_by_web=True)
        else:
            self._finish_reply("client_cancelled", is_cancelled_by_web=True)
        self._emit_state()

    def truncate_reply(self, reply_id: str, position: int) -> bool:
        """Apply the client's own `position`. Return False unless `reply_id` is the latest reply."""
        if self.active_reply and self.active_reply.id == reply_id:
            self.cancel_reply()
        if (reply := self._previous_reply) is None or reply.id != reply_id:
            return False
        self._emit(playout.PositionChanged(reply, position))
        return True

    def mark_caption_played(
        self, reply_id: str | None = None, max_characters: int | None = None
    ) -> None:
        """Count the playing reply's caption as played, since a user who types is reading it.

        The reply is still reported as cut off, so a robot's read-back does not count as complete.
        """
        reply = self.active_reply
        if reply and reply.buffer.has_started and reply_id in (None, reply.id):
            reply.buffer.mark_caption_played(max_characters)
            self._emit(playout.PositionChanged(reply, reply.buffer.get_position(self._get_time())))

    async def run(self) -> NoReturn:
        while True:
            self._changed.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(self._emit_due_output()):
                    await self._changed.wait()

    def _emit_due_output(self) -> float | None:
        """Emit the output that is due, and return the seconds until more is due."""
        reply, now, delay = self.active_reply, self._get_time(), None
        if reply and not reply.is_paused:
            buffer = reply.buffer
            for output in buffer.pop_due_output(now):
                if isinstance(output, str):
                    self._emit(playout.CaptionDue(reply, output))
                else:
                    self._emit(playout.AudioDue(reply, output, buffer.get_start_delay(output, now)))
            delay = buffer.get_next_delay(now)
            if delay is None and reply.end:
                error = reply.end.error
                self._finish_reply("failed" if error else "completed", error, is_played_out=True)
            elif buffer.has_started:
                position = buffer.get_position(now)
                self._emit(playout.PositionChanged(reply, position, is_playing=True))
        # The client plays the audio that was already sent, even when paused.
        elif reply and reply.buffer.has_started:
            self._emit(playout.PositionChanged(reply, reply.buffer.get_position(math.inf)))
        self._emit_state()
        return None if delay is None else max(delay, 0.001)

    def _finish_reply(
        self,
        end_reason: EndReason,
        error: str | None = None,
        *,
        is_played_out: bool = False,
        is_cancelled_by_web: bool = False,
    ) -> None:
        if (reply := self.active_reply) is None:
            return
        self._previous_reply, self.active_reply = reply, None
        # A pause reported all sent audio as played, and the next prompt may already contain that.
        position = reply.buffer.get_position(math.inf if reply.is_paused else self._get_time())
        self._emit(
            playout.PlayoutFinished(
                reply, position, end_reason, error, is_played_out, is_cancelled_by_web
            )
        )

    def _emit_state(self) -> None:
        reply = self.active_reply
        state: AgentState = "listening"
        if reply and not reply.is_paused:
            state = "speaking" if reply.buffer.has_started else "thinking"
        if state != self._state:
            self._state = state
            self._emit(playout.StateChanged(state))

    def _emit(self, event: PlayoutEvent) -> None:
        for listener in self.listeners:
            listener(event)
