"""Segments a stream of VAD windows into turns. It does no I/O, and measures time in samples."""

from collections import deque

import numpy as np

from cuecard.media.pcm import Samples, encode_pcm16
from cuecard.messages.base import SessionMessage
from cuecard.messages.speech_events import (
    InterimTranscript,
    ListeningContext,
    SpeechAudio,
    SpeechEnded,
    SpeechFinalized,
    SpeechPaused,
    SpeechStarted,
    SpeechSustained,
    SpeechTiming,
    Utterance,
)
from cuecard_audio.endpointing.delay_policy import (
    MAX_DELAY_SECONDS,
    compute_delay_after_noise,
    compute_endpointing_delay,
)
from cuecard_audio.endpointing.turn_state import (
    MIN_RMS_TO_PEAK_RATIO,
    SpeechSegment,
    TranscriptionRequest,
    TurnState,
)
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE
from cuecard_audio.preprocessing.vad import WINDOW_SECONDS, VADWindow
from cuecard_audio.stt.protocol import Priority, Transcript


def _count_windows(seconds: float) -> int:
    return round(seconds / WINDOW_SECONDS)


ACTIVATION_THRESHOLD = 0.5
DEACTIVATION_THRESHOLD = 0.35
PEAK_DECAY_PER_WINDOW = 10 ** (-15 / 20 * WINDOW_SECONDS)
MIN_ONSET_WINDOWS = _count_windows(0.064)
PREFIX_PADDING_WINDOWS = _count_windows(0.8)
MIN_PAUSE_WINDOWS = _count_windows(0.096)
MIN_SUSTAINED_WINDOWS = _count_windows(0.9)
# More frequent interim transcripts would delay the final one.
INTERIM_INTERVAL_WINDOWS = _count_windows(2.5)
FINALIZE_DELAY_SECONDS = 0.7
FINALIZE_DELAY_WINDOWS = _count_windows(FINALIZE_DELAY_SECONDS)
# A long turn is transcribed in segments; otherwise each pause would cost more than the last.
TARGET_SEGMENT_WINDOWS = _count_windows(12)
MIN_SEGMENT_PAUSE_WINDOWS = _count_windows(0.25)
MAX_FRAME_SAMPLES = 3 * SAMPLE_RATE  # With push-to-talk, a pause can be of any length.
MAX_TURN_WINDOWS = _count_windows(120)


class Endpointer:
    """Converts one session's VAD windows and transcripts to speech events.

    A turn starts, may pause and resume many times, ends after the endpointing delay, and is
    finalized at least `FINALIZE_DELAY_SECONDS` later. The end may be a false start, so the turn
    stays open for the longest endpointing delay, unless its reply ends first.
    """

    def __init__(
        self, session_id: str, listening: ListeningContext, delay_scale: float = 1
    ) -> None:
        self._delay_scale = delay_scale
        self._session_id = session_id
        self._prefix_buffer: deque[Samples] = deque(maxlen=PREFIX_PADDING_WINDOWS)
        self._onset_windows = 0.0
        """The count of voiced windows, each weighted by its near-end confidence."""
        self._peak_rms = 0.0
        self._received_at = 0.0
        self._windows_since_loss = PREFIX_PADDING_WINDOWS
        self._turn: TurnState | None = None
        self.listening = listening
        self.push_to_talk = False
        self.interim_interval_seconds: float | None = None

    @property
    def is_idle(self) -> bool:
        return self._turn is None

    @property
    def is_finalizing(self) -> bool:
        return self._turn is not None and self._turn.silent_windows_at_end is not None

    @property
    def is_turn_too_long(self) -> bool:
        return self._turn is not None and self._turn.window_count >= MAX_TURN_WINDOWS

    @property
    def pending_request(self) -> TranscriptionRequest | None:
        """The current pause's request, until it has been transcribed."""
        turn = self._turn
        return turn.request if turn and not turn.timing else None

    def get_next_request(self) -> TranscriptionRequest | None:
        """Return the pending request, or a new interim one if the speaker has not paused lately."""
        if (turn := self._turn) is None:
            return None
        segment = turn.segment
        new_voiced_windows = segment.voiced_windows - segment.voiced_windows_at_last_request
        # Interim transcripts prefill the LLM, which seldom sees an expected answer.
        is_interim_useful = (
            self.listening.expectation is None and len(segment.audio) < TARGET_SEGMENT_WINDOWS
        )
        is_due = (
            new_voiced_windows >= _count_windows(self.interim_interval_seconds)
            if self.interim_interval_seconds
            else is_interim_useful and new_voiced_windows >= INTERIM_INTERVAL_WINDOWS
        )
        if is_due and not turn.silent_windows:
            return turn.create_request(self._received_at)
        return self.pending_request

    def get_priority(self, request: TranscriptionRequest) -> Priority:
        """Return the current priority of `request`. This is called from the STT's thread."""
        pending_request = self.pending_request
        if request is pending_request:
            return Priority.FINAL
        if self.interim_interval_seconds:
            return Priority.REQUIRED_INTERIM
        return Priority.OBSOLETE if pending_request else Priority.INTERIM

    def drain_speech_audio(self) -> list[SessionMessage]:
        """Return the turn's audio since the last call. A pause is sent only if speech resumes."""
        turn = self._turn
        if turn is None or turn.request:
            return []
        if not (new_audio := turn.segment.audio[turn.segment.streamed_windows :]):
            return []
        turn.segment.streamed_windows += len(new_audio)
        turn.streamed_frame_count += 1
        frame = SpeechAudio(
            session=self._session_id,
            turn=turn.id,
            sequence=turn.streamed_frame_count - 1,
            sample_rate=SAMPLE_RATE,
            pcm=encode_pcm16(np.concatenate(new_audio)[-MAX_FRAME_SAMPLES:]),
        )
        return [frame]

    def process_window(self, window: VADWindow) -> list[SessionMessage]:
        self._prefix_buffer.append(window.samples)
        self._received_at = window.received_at
        self._windows_since_loss += 1
        self._peak_rms = max(self._peak_rms * PEAK_DECAY_PER_WINDOW, window.rms)
        is_audible = window.rms > self._peak_rms * MIN_RMS_TO_PEAK_RATIO
        probability = window.speech_probability if is_audible else 0
        confidence = window.near_end_confidence
        if probability >= ACTIVATION_THRESHOLD:
            self._onset_windows = min(MIN_ONSET_WINDOWS, self._onset_windows + confidence)
        else:  # Echo masks speech intermittently, so in echo a gap only decrements the count.
            self._onset_windows = max(0, self._onset_windows - 0.5) if confidence < 1 else 0
        turn = self._turn
        if turn is None:
            if self._onset_windows < MIN_ONSET_WINDOWS:
                return []
            segment = SpeechSegment(list(self._prefix_buffer), window.overlaps_agent_speech)
            is_garbled = self._windows_since_loss <= PREFIX_PADDING_WINDOWS
            self._turn = TurnState(segment, is_garbled=is_garbled)
            return self._start_speech(self._turn, window)
        turn.segment.audio.append(window.samples)
        turn.window_count += 1
        if turn.request is None:
            return self._process_while_speaking(turn, window, probability)
        if self._onset_windows >= MIN_ONSET_WINDOWS:
            return self._resume_speech(turn, window)
        turn.silent_windows += 1
        turn.is_reply_ending |= window.is_reply_ending and self.is_finalizing
        return self._advance_silence(turn)

    def handle_transcript(
        self,
        request: TranscriptionRequest,
        transcript: Transcript | None,
        transcription_seconds: float,
    ) -> list[SessionMessage]:
        """Apply the result of `request`. `transcript` is None if transcription failed."""
        turn = self._turn
        if turn is None or turn.segment is not request.segment:
            return []
        if transcript and transcript.text:
            turn.segment.draft_text = transcript.text
        text = f"{turn.segment.preceding_text} {transcript.text if transcript else ''}".strip()
        if request is not turn.request:
            interim = InterimTranscript(session=self._session_id, turn=turn.id, text=text)
            return [interim] if transcript and transcript.text and turn.request is None else []
        turn.is_garbled |= transcript is None
        turn.text = text
        if transcript and transcript.text:
            longest_pause_seconds = turn.longest_pause_windows * WINDOW_SECONDS
            delay_seconds = self._delay_scale * compute_endpointing_delay(
                transcript._replace(text=text), longest_pause_seconds, self.listening
            )
        else:
            delay_seconds = compute_delay_after_noise(
                turn, is_false_interruption=bool(transcript) and turn.segment.overlaps_agent_speech
            )
        turn.endpointing_delay_windows = _count_windows(delay_seconds)
        turn.timing = SpeechTiming(
            voiced_at=request.voiced_at,
            pause_seconds=request.silence_seconds,
            transcription_seconds=transcription_seconds,
        )
        events: list[SessionMessage] = []
        if utterance := turn.utterance:
            events.append(
                SpeechPaused(
                    session=self._session_id, turn=turn.id, utterance=utterance, timing=turn.timing
                )
            )
        return events + self._advance_silence(turn)

    def record_audio_loss(self) -> None:
        self._windows_since_loss = 0
        if self._turn and self._turn.silent_windows_at_end is None:
            self._turn.is_garbled = True

    def clear_audio_loss(self) -> None:
        self._windows_since_loss = PREFIX_PADDING_WINDOWS

    def force_pause(self) -> None:
        if self._turn and self._turn.request is None:
            self._begin_pause(self._turn)

    def finalize_turn(self, *, discard: bool = False) -> list[SessionMessage]:
        """Finalize the turn at once. Unless `discard` is set, transcribe its request first."""
        turn = self._turn
        if turn is None:
            return []
        self._turn, self._onset_windows = None, 0
        if turn.utterance or discard:  # Wordless audio may still be the onset of speech.
            self._prefix_buffer.clear()
        finalized = SpeechFinalized(session=self._session_id, turn=turn.id)
        if turn.silent_windows_at_end is not None:
            return [finalized]
        return [self._build_end_event(turn, None if discard else turn.utterance), finalized]

    def _start_speech(self, turn: TurnState, window: VADWindow) -> list[SessionMessage]:
        turn.record_voice(window, MIN_ONSET_WINDOWS)
        return [SpeechStarted(session=self._session_id, turn=turn.id)]

    def _resume_speech(self, turn: TurnState, window: VADWindow) -> list[SessionMessage]:
        turn.is_garbled |= self._windows_since_loss <= turn.silent_windows
        is_long = (
            len(turn.segment.audio) >= TARGET_SEGMENT_WINDOWS
            and turn.silent_windows >= MIN_SEGMENT_PAUSE_WINDOWS
        )
        # Speech that overlaps the reply may be its echo, so it gets a segment of its own.
        may_be_echo = turn.silent_windows_at_end is not None and (
            window.overlaps_agent_speech or window.near_end_confidence < 1
        )
        if turn.timing and (is_long or may_be_echo):
            prefix = turn.segment.audio[-min(turn.silent_windows, PREFIX_PADDING_WINDOWS) :]
            turn.segment = SpeechSegment(
                prefix, window.overlaps_agent_speech, preceding_text=turn.text
            )
        turn.longest_pause_windows = max(turn.longest_pause_windows, turn.silent_windows)
        turn.request = turn.timing = turn.silent_windows_at_end = None
        turn.is_reply_ending = False
        return self._start_speech(turn, window)

    def _process_while_speaking(
        self, turn: TurnState, window: VADWindow, probability: float
    ) -> list[SessionMessage]:
        if probability < DEACTIVATION_THRESHOLD:
            turn.silent_windows += 1
            if turn.silent_windows >= MIN_PAUSE_WINDOWS:
                self._begin_pause(turn)
            return []
        turn.record_voice(window)
        segment = turn.segment
        if segment.echo_free_windows >= MIN_SUSTAINED_WINDOWS and not segment.is_sustained:
            segment.is_sustained = True
            return [SpeechSustained(session=self._session_id, turn=turn.id)]
        return []

    def _begin_pause(self, turn: TurnState) -> None:
        turn.request, self._onset_windows = turn.create_request(self._received_at), 0

    def _advance_silence(self, turn: TurnState) -> list[SessionMessage]:
        if turn.timing is None or self._onset_windows or self.push_to_talk:
            return []
        if turn.silent_windows_at_end is not None:
            is_past_end = turn.silent_windows - turn.silent_windows_at_end >= FINALIZE_DELAY_WINDOWS
            max_delay_windows = _count_windows(self._delay_scale * MAX_DELAY_SECONDS)
            may_resume = turn.silent_windows < max_delay_windows and not turn.is_reply_ending
            return self.finalize_turn() if is_past_end and not may_resume else []
        if turn.silent_windows < turn.endpointing_delay_windows:
            return []
        if turn.utterance is None:
            return self.finalize_turn()
        turn.silent_windows_at_end = turn.silent_windows
        return [self._build_end_event(turn, turn.utterance)]

    def _build_end_event(self, turn: TurnState, utterance: Utterance | None) -> SpeechEnded:
        return SpeechEnded(
            session=self._session_id, turn=turn.id, utterance=utterance, timing=turn.timing
        )
