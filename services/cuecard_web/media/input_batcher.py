"""Batches a client's audio into fewer bus messages, whenever latency does not matter.

Only two transitions are latency-critical: a barge-in, and the start of a silence in the user's
turn. A message costs far more than the audio in it, and quiet audio needs no VAD.
"""

import asyncio
import math
from collections.abc import Callable
from itertools import count

import numpy as np

from cuecard.clock import Clock
from cuecard.media.pcm import BYTES_PER_SAMPLE, REALTIME_SAMPLE_RATE
from cuecard.messages.audio_input import MicrophoneAudio, SpeakerAudio
from cuecard.messages.base import Message
from cuecard_web.media.playout_events import AudioDue, CaptionDue, PlayoutEvent, PlayoutStarted
from cuecard_web.realtime.protocol.server_events import SessionConfig

QUIET_BATCH_SECONDS = 0.2
ACTIVE_BATCH_SECONDS = 0.08
MAX_FRAME_SECONDS = 0.5
FLUSH_GRACE_SECONDS = 0.06
MIN_PAUSE_SECONDS = 1
# RMS levels have a full scale of 32,768. Above `MAX_QUIET_RMS`, the VAD always decides.
MIN_RMS = 4
MAX_QUIET_RMS = 330
QUIET_TO_FLOOR_RATIO = 2
FLOOR_RISE_PER_SECOND = 10 ** (2 / 20)
FLOOR_FALL_SECONDS = 0.3
VOICE_TO_PEAK_RATIO = 10 ** (-12 / 20)
PEAK_DECAY_PER_SECOND = 10 ** (-6 / 20)
# Nothing is quiet until the noise suppressor has adapted to the room. The hangover is longer during
# a reply, so that a barge-in is not cut short.
WARM_UP_SECONDS = 1.5
HANGOVER_SECONDS = 0.2
REPLY_HANGOVER_SECONDS = 0.7
MAX_MERGE_GAP_SECONDS = 0.005
ENDING_WINDOW_SECONDS = 0.8


class EnergyGate:
    """Tracks the noise floor and the voice's peak level, in audio time."""

    def __init__(self) -> None:
        self._noise_floor, self._peak, self._level = math.inf, 0.0, 0.0
        self._total_seconds = self._quiet_seconds = 0.0

    def process_audio(self, pcm: bytes, seconds: float) -> None:
        samples = np.frombuffer(pcm, "<i2").astype(np.float32)
        self._level = level = max(MIN_RMS, math.sqrt(samples.dot(samples) / len(samples)))
        noise_floor = min(self._noise_floor, MAX_QUIET_RMS)
        if level < noise_floor:
            self._noise_floor = noise_floor + (level - noise_floor) * min(
                1, seconds / FLOOR_FALL_SECONDS
            )
        else:
            self._noise_floor = min(level, noise_floor * FLOOR_RISE_PER_SECOND**seconds)
        self._peak = max(level, self._peak * PEAK_DECAY_PER_SECOND**seconds)
        self._total_seconds += seconds
        is_quiet = (
            level < min(MAX_QUIET_RMS, QUIET_TO_FLOOR_RATIO * noise_floor)
            and seconds <= QUIET_BATCH_SECONDS
        )
        self._quiet_seconds = self._quiet_seconds + seconds if is_quiet else 0

    def has_been_quiet(self, seconds: float) -> bool:
        return self._quiet_seconds > seconds and self._total_seconds > WARM_UP_SECONDS

    @property
    def is_full_voice(self) -> bool:
        return self._level > max(
            self._peak * VOICE_TO_PEAK_RATIO, 2 * QUIET_TO_FLOOR_RATIO * self._noise_floor
        )


class InputBatcher:
    """Batches one session's microphone audio and echo reference for the `audio` service."""

    def __init__(
        self, config: SessionConfig, clock: Clock, publish: Callable[[Message], None]
    ) -> None:
        self._clock = clock
        self._config = config
        self._publish = publish
        self._energy_gate = EnergyGate()
        self._frame_sequence, self._reference_sequence = count(), count()
        self._buffer = bytearray()
        self._is_quiet = self._follows_pause = False
        self._received_at = self._pause_at = 0.0
        self._pending_reference: SpeakerAudio | None = None
        self._pending_caption = ""
        self._timer: asyncio.TimerHandle | None = None

    def add_microphone_audio(
        self, pcm: bytes, *, is_user_speaking: bool, is_replying: bool
    ) -> None:
        if not pcm:
            return
        config, energy_gate = self._config, self._energy_gate
        bytes_per_second = config.input_rate * BYTES_PER_SAMPLE
        energy_gate.process_audio(pcm, len(pcm) / bytes_per_second)
        is_quiet = not (is_user_speaking or config.push_to_talk) and energy_gate.has_been_quiet(
            REPLY_HANGOVER_SECONDS if is_replying else HANGOVER_SECONDS
        )
        if is_quiet != self._is_quiet:
            self.flush()
        now = asyncio.get_running_loop().time()
        self._follows_pause |= now > self._pause_at and not is_user_speaking
        self._pause_at = now + len(pcm) / bytes_per_second + MIN_PAUSE_SECONDS
        self._buffer += pcm
        self._is_quiet, self._received_at = is_quiet, self._clock.now()
        is_latency_critical = not energy_gate.is_full_voice if is_user_speaking else is_replying
        if is_quiet:
            batch_seconds = QUIET_BATCH_SECONDS
        elif is_latency_critical or config.interim_interval_seconds:
            batch_seconds = 0
        else:
            batch_seconds = ACTIVE_BATCH_SECONDS
        if len(self._buffer) >= batch_seconds * bytes_per_second:
            self.flush()
        else:
            self._schedule_flush(batch_seconds)

    def handle_playout_event(self, event: PlayoutEvent) -> None:
        match event:
            case PlayoutStarted():
                self._pending_caption = ""
            case CaptionDue(text=text):
                self._pending_caption += text
            case AudioDue(reply, pcm, start_delay_seconds):
                chunk = SpeakerAudio(
                    session=self._config.id,
                    sequence=0,
                    sample_rate=REALTIME_SAMPLE_RATE,
                    pcm=pcm,
                    plays_at=self._clock.now() + start_delay_seconds,
                    caption=self._pending_caption,
                    ending=bool(reply.end) and reply.buffer.unsent_seconds < ENDING_WINDOW_SECONDS,
                )
                self._pending_caption = ""
                self._add_echo_reference(chunk)

    def flush(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        self._publish_reference()
        pcm, config = bytes(self._buffer), self._config
        self._buffer.clear()
        max_frame_bytes = round(MAX_FRAME_SECONDS * config.input_rate) * BYTES_PER_SAMPLE
        for start in range(0, len(pcm), max_frame_bytes):
            frame = MicrophoneAudio(
                session=config.id,
                sequence=next(self._frame_sequence),
                sample_rate=config.input_rate,
                pcm=pcm[start : start + max_frame_bytes],
                received_at=self._received_at,
                is_quiet=self._is_quiet,
                follows_pause=self._follows_pause,
                push_to_talk=config.push_to_talk,
                interim_interval_seconds=config.interim_interval_seconds,
            )
            self._follows_pause = False
            self._publish(frame)

    def _add_echo_reference(self, chunk: SpeakerAudio) -> None:
        """Buffer `chunk`, which `audio` needs only together with the next microphone frame."""
        if pending := self._pending_reference:
            ends_at = pending.plays_at + len(pending.pcm) / BYTES_PER_SAMPLE / pending.sample_rate
            if abs(chunk.plays_at - ends_at) < MAX_MERGE_GAP_SECONDS and not chunk.caption:
                pending.pcm, pending.ending = pending.pcm + chunk.pcm, chunk.ending
                return
            self._publish_reference()
        self._pending_reference = chunk
        self._schedule_flush(QUIET_BATCH_SECONDS)

    def _publish_reference(self) -> None:
        if chunk := self._pending_reference:
            chunk.sequence, self._pending_reference = next(self._reference_sequence), None
            self._publish(chunk)

    def _schedule_flush(self, seconds: float) -> None:
        """Schedule a flush, in case the client stops sending audio."""
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(
                seconds + FLUSH_GRACE_SECONDS, self.flush
            )
