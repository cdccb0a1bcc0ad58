"""Paces one reply's audio, and estimates the played text. The caller supplies the time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from cuecard.media.pcm import BYTES_PER_MS
from cuecard.messages.replies import ReplyAudio

BYTES_PER_SECOND = 1000 * BYTES_PER_MS
CHUNK_BYTES = 40 * BYTES_PER_MS
# The audio that a client has buffered bounds how long it plays after an interruption.
MAX_LEAD_SECONDS = 0.07


@dataclass(frozen=True)
class _Clause:
    text: str
    start: int
    end: int


class PlayoutBuffer:
    """Buffers one reply. A position is a byte offset from the start of its audio."""

    def __init__(self) -> None:
        self._unsent_audio = bytearray()
        self._sent_bytes = 0
        self._clauses: list[_Clause] = []
        self._sent_clause_count = 0
        self._drains_at = 0.0
        self._displayed_text = ""

    @property
    def has_started(self) -> bool:
        return self._sent_clause_count > 0

    @property
    def unsent_seconds(self) -> float:
        return len(self._unsent_audio) / BYTES_PER_SECOND

    def mark_caption_played(self, max_characters: int | None) -> None:
        sent_clauses = self._clauses[: self._sent_clause_count]
        self._displayed_text = "".join(clause.text for clause in sent_clauses)[:max_characters]

    def get_start_delay(self, chunk: bytes, now: float) -> float:
        """Return the seconds until `chunk`, just yielded by `pop_due_output`, starts to play."""
        return self._drains_at - len(chunk) / BYTES_PER_SECOND - now

    def add_frame(self, frame: ReplyAudio) -> None:
        if frame.caption:
            start = self._sent_bytes + len(self._unsent_audio)
            self._clauses.append(_Clause(frame.caption, start, start + frame.clause_bytes))
        self._unsent_audio += frame.pcm

    def pop_due_output(self, now: float) -> Iterator[str | bytes]:
        """Yield the captions and audio chunks that are due at `now`."""
        while True:
            for clause in self._clauses[self._sent_clause_count :]:
                if clause.start <= self._sent_bytes:
                    self._sent_clause_count += 1
                    yield clause.text
            if not self._unsent_audio or self._drains_at - now > MAX_LEAD_SECONDS:
                return
            chunk = bytes(self._unsent_audio[:CHUNK_BYTES])
            del self._unsent_audio[:CHUNK_BYTES]
            self._sent_bytes += len(chunk)
            self._drains_at = max(self._drains_at, now) + len(chunk) / BYTES_PER_SECOND
            yield chunk

    def get_next_delay(self, now: float) -> float | None:
        """Return the seconds until more audio is due or playout ends, or None if it has ended."""
        if self._unsent_audio:
            return max(0, self._drains_at - MAX_LEAD_SECONDS - now)
        return self._drains_at - now if self._drains_at > now else None

    def get_position(self, now: float) -> int:
        return self._sent_bytes - round(max(0, self._drains_at - now) * BYTES_PER_SECOND)

    def estimate_played_text(self, position: int) -> str:
        """Return the words that are at least half played at `position`, or marked as played.

        The characters of a clause are assumed to be evenly spaced in time.
        """
        position = min(position, self._sent_bytes)
        played_text = ""
        for clause in self._clauses[: self._sent_clause_count]:
            if clause.end > position:
                fraction = max(0, position - clause.start) / max(1, clause.end - clause.start)
                played_text += "".join(
                    word.group()
                    for word in re.finditer(r"\s*\S+", clause.text)
                    if sum(word.span()) / 2 <= fraction * len(clause.text)
                )
                break
            played_text += clause.text
        return max(played_text, self._displayed_text, key=len)
