"""Reports the played text of each reply to `gateway`."""

from collections.abc import Callable

from cuecard.media.pcm import BYTES_PER_MS
from cuecard.messages.base import Message
from cuecard.messages.client_requests import CancelRequested, PlaybackProgress
from cuecard.messages.cues import RecordReply
from cuecard_web.media.playout_events import PlayoutEvent, PlayoutFinished, PositionChanged


class PlaybackReporter:
    """Publishes playback progress, and keeps the last report to recover from a lost `gateway`."""

    def __init__(self, session_id: str, publish: Callable[[Message], None]) -> None:
        self._session_id = session_id
        self._publish = publish
        self.last_report: PlaybackProgress | None = None
        self._gateway_epoch = 0

    @property
    def record_request(self) -> RecordReply | None:
        """The request that records the last report, for use when `gateway` cannot."""
        if (report := self.last_report) is None:
            return None
        return RecordReply(
            session=report.session,
            reply=report.reply,
            text=report.text,
            stages=report.stages,
            epoch=self._gateway_epoch,
            cut_off=not report.finished,
        )

    def handle_playout_event(self, event: PlayoutEvent) -> None:
        if isinstance(event, PositionChanged | PlayoutFinished):
            self._report_progress(event)
        # The report goes first, so that `gateway` has the played text before it cancels.
        if isinstance(event, PlayoutFinished) and event.is_cancelled_by_web:
            self._publish(CancelRequested(session=self._session_id, reply=event.reply.id))

    def _report_progress(self, event: PositionChanged | PlayoutFinished) -> None:
        reply, last, played_ms = event.reply, self.last_report, event.position // BYTES_PER_MS
        text = reply.buffer.estimate_played_text(event.position)
        is_playing = isinstance(event, PositionChanged) and event.is_playing
        is_played_out = isinstance(event, PlayoutFinished) and event.is_played_out
        is_same_text = last and (last.reply, last.text) == (reply.id, text)
        if (
            last
            and is_same_text
            and not is_played_out
            and (is_playing or last.played_ms == played_ms)
        ):
            return
        self._gateway_epoch = reply.gateway_epoch
        self.last_report = PlaybackProgress(
            session=self._session_id,
            reply=reply.id,
            text=text,
            played_ms=played_ms,
            stages=reply.timing.stages if reply.timing else {},
            finished=is_played_out,
        )
        self._publish(self.last_report)
