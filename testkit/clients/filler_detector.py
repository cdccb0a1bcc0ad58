"""Detects filler audio, which clients must not measure as the reply."""

import time

from cuecard.language.locale import FALLBACK_LANGUAGE, get_locale
from cuecard_cli.client.connections import RealtimeEvent

MIN_FILLER_DELAY_SECONDS = 2
"""An earlier filler line announces a tool call, and so counts as a real reply."""


class FillerDetector:
    """Tracks from server events whether the current audio is a filler line."""

    def __init__(self) -> None:
        self._filler_lines = get_locale(FALLBACK_LANGUAGE).lines["waiting"]
        self._response_created_at = 0.0
        self.is_playing = False

    def handle_event(self, event: RealtimeEvent) -> None:
        if event["type"] == "response.created":
            self._response_created_at, self.is_playing = time.monotonic(), False
        elif event["type"] == "response.output_audio_transcript.delta":
            is_late = time.monotonic() - self._response_created_at > MIN_FILLER_DELAY_SECONDS
            self.is_playing = is_late and event["delta"].strip() in self._filler_lines
