"""Limits the release of a response's audio to the text that the guard has approved."""

import re

import numpy as np

from cuecard.media.pcm import BYTES_PER_MS, decode_pcm16
from cuecard_gateway.backends.openai_realtime.response import ResponseItem
from cuecard_gateway.backends.protocol import Clause

# An upper bound on the speaking rate, so that released audio never passes the approved text.
MAX_CHARACTERS_PER_SECOND = 22
# This rate paces captions until the item's true duration is known.
TYPICAL_CHARACTERS_PER_SECOND = 14
FRAME_BYTES = 10 * BYTES_PER_MS
PAUSE_FRAMES = 15
SEARCH_FRAMES_BEFORE = 100
SEARCH_FRAMES_AFTER = 50


def _estimate_spoken_length(text: str) -> int:
    """Return the length of `text`, counting a digit as five letters, which take as long to say."""
    return len(text) + 4 * sum(map(str.isdigit, text))


class AudioReleaseLimiter:
    """Estimates how much of an item's audio `approved_text` covers, without word timestamps."""

    def __init__(self, item: ResponseItem) -> None:
        self._item = item
        self._captioned_length = 0
        self.approved_text = ""

    def release_approved(self) -> Clause:
        allowed_bytes = (
            len(self.approved_text.strip()) * 1000 // MAX_CHARACTERS_PER_SECOND * BYTES_PER_MS
        )
        end_byte = min(allowed_bytes, len(self._item.audio) // BYTES_PER_MS * BYTES_PER_MS)
        spoken_length = end_byte / BYTES_PER_MS / 1000 * TYPICAL_CHARACTERS_PER_SECOND
        word_ends = [
            word.end()
            for word in re.finditer(r"\s*\S+", self.approved_text)
            if word.start() < spoken_length
        ]
        return self._release_until(end_byte, max(word_ends, default=0))

    def release_remainder(self) -> Clause:
        return self._release_until(len(self._item.audio), len(self.approved_text))

    def release_until_pause(self) -> Clause:
        """Release a truncated item's audio up to the pause nearest the end of `approved_text`."""
        item = self._item
        frame_count = len(item.audio) // FRAME_BYTES
        approved_length = _estimate_spoken_length(self.approved_text)
        total_length = max(approved_length, _estimate_spoken_length(item.text))
        estimated_frame = frame_count * approved_length // total_length
        frame_index = max(
            item.released_bytes // FRAME_BYTES, estimated_frame - SEARCH_FRAMES_BEFORE
        )
        end_index = min(frame_count, estimated_frame + SEARCH_FRAMES_AFTER)
        search_window = item.audio[frame_index * FRAME_BYTES : end_index * FRAME_BYTES]
        loudness = decode_pcm16(bytes(search_window)).reshape(-1, FRAME_BYTES // 2).std(axis=1)
        if len(loudness) >= PAUSE_FRAMES:
            window_loudness = np.convolve(loudness, np.ones(PAUSE_FRAMES), "valid")
            frame_index += int(window_loudness.argmin()) + PAUSE_FRAMES
        return self._release_until(frame_index * FRAME_BYTES, len(self.approved_text))

    def _release_until(self, end_byte: int, caption_end: int) -> Clause:
        item = self._item
        clause = Clause(
            self.approved_text[self._captioned_length : caption_end],
            bytes(item.audio[item.released_bytes : end_byte]),
        )
        item.released_bytes += len(clause.pcm)
        self._captioned_length += len(clause.caption)
        return clause
