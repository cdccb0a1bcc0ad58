"""Tests that batching loses no audio, and never delays latency-critical audio."""

import asyncio

import numpy as np
import pytest

from cuecard.clock import Clock
from cuecard.media.pcm import encode_pcm16
from cuecard.messages.audio_input import MicrophoneAudio, SpeakerAudio
from cuecard_web.media.input_batcher import InputBatcher
from cuecard_web.media.playout_events import AudioDue, Reply
from cuecard_web.realtime.protocol.server_events import SessionConfig

pytestmark = pytest.mark.looptime


def generate_noise(level, seconds):
    samples = np.random.default_rng(0).normal(0, level, round(24_000 * seconds))
    return encode_pcm16(samples.astype(np.float32))


class StoppedClock(Clock):
    def now(self):
        return 0


class FakeMicrophone:
    """Feeds audio to an `InputBatcher` in 20 ms chunks, and collects its messages."""

    def __init__(self):
        self.sent = []
        self.config = SessionConfig("s", "any", is_audio_enabled=True)
        self.batcher = InputBatcher(self.config, StoppedClock(), self.sent.append)

    def send_audio(self, pcm, *, is_user_speaking=False, is_replying=False):
        """Return the messages that `pcm` caused to be published."""
        initial_count = len(self.sent)
        for offset in range(0, len(pcm), 960):
            self.batcher.add_microphone_audio(
                pcm[offset : offset + 960],
                is_user_speaking=is_user_speaking,
                is_replying=is_replying,
            )
        return self.sent[initial_count:]


async def test_every_sample_arrives_in_order_even_if_the_client_stops():
    microphone, pcm = (
        FakeMicrophone(),
        generate_noise(0.002, 3) + generate_noise(0.1, 0.5) + generate_noise(0.002, 1.02),
    )
    microphone.send_audio(pcm)
    await asyncio.sleep(0.3)
    assert b"".join(frame.pcm for frame in microphone.sent) == pcm
    assert [frame.sequence for frame in microphone.sent] == list(range(len(microphone.sent)))


async def test_a_barge_in_and_silence_within_a_turn_are_not_batched():
    microphone = FakeMicrophone()
    microphone.send_audio(generate_noise(0.002, 3))
    quiet_frames = microphone.send_audio(generate_noise(0.002, 2.1), is_replying=True)
    assert len(quiet_frames) < 12
    assert all(frame.is_quiet for frame in quiet_frames)
    onset = microphone.send_audio(generate_noise(0.02, 0.02), is_replying=True)[-1]
    assert len(onset.pcm) == 960
    assert not onset.is_quiet
    assert len(microphone.send_audio(generate_noise(0.1, 0.8), is_user_speaking=True)) == 10
    silent_frames = microphone.send_audio(generate_noise(0.002, 1), is_user_speaking=True)
    assert len(silent_frames) == 50
    assert not any(frame.is_quiet for frame in silent_frames)


@pytest.mark.parametrize("is_user_speaking", [False, True])
async def test_the_first_frame_after_a_pause_between_turns_is_flagged(is_user_speaking):
    microphone = FakeMicrophone()
    microphone.send_audio(generate_noise(0.1, 0.5))
    await asyncio.sleep(2)
    first, *rest = microphone.send_audio(
        generate_noise(0.1, 0.5), is_user_speaking=is_user_speaking
    )
    assert first.follows_pause == (not is_user_speaking)
    assert {frame.follows_pause for frame in rest} == {False}


async def test_with_an_interim_interval_speech_is_not_batched():
    microphone = FakeMicrophone()
    microphone.config.interim_interval_seconds = 0.4
    frames = microphone.send_audio(generate_noise(0.1, 0.1))
    assert [frame.interim_interval_seconds for frame in frames] == [0.4] * 5


async def test_loud_noise_is_never_flagged_as_quiet():
    assert not any(
        frame.is_quiet for frame in FakeMicrophone().send_audio(generate_noise(0.02, 10))
    )


async def test_the_echo_reference_is_merged_and_precedes_the_microphone_audio():
    microphone = FakeMicrophone()
    reply = Reply("r", with_audio=True, is_paused=False, gateway_epoch=0)
    for start_delay_seconds in (0, 0.04, 0.5):
        microphone.batcher.handle_playout_event(AudioDue(reply, bytes(1920), start_delay_seconds))
    microphone.send_audio(generate_noise(0.1, 0.02), is_replying=True)
    assert [(type(message), len(message.pcm)) for message in microphone.sent] == [
        (SpeakerAudio, 3840),
        (SpeakerAudio, 1920),
        (MicrophoneAudio, 960),
    ]
