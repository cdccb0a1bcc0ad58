"""Tests echo handling with the real TTS voice, in simulated and recorded rooms."""

import asyncio

import numpy as np
import pytest
import soundfile

from cuecard.language.answer_tagger import AnswerExpectation
from cuecard.media.pcm import encode_pcm16
from cuecard.messages.audio_input import SpeakerAudio
from cuecard.messages.speech_events import ListeningContext
from cuecard_audio.endpointing.endpointer import Endpointer
from cuecard_audio.endpointing.transcript_filters import (
    is_backchannel,
    is_echo,
    list_plausible_backchannels,
)
from cuecard_audio.endpointing.turn_state import SpeechSegment, TranscriptionRequest
from cuecard_audio.preprocessing.audio_processor import (
    ECHO_CANCELED_ROW,
    HAS_ECHO_ROW,
    AudioProcessor,
)
from cuecard_audio.preprocessing.echo_reference import EchoReference
from cuecard_audio.preprocessing.vad import WINDOW_SECONDS
from cuecard_audio.stt.protocol import Transcript
from cuecard_cli.devices.wav import read_recording
from loadtests.benchmarks.echo.room_simulator import RoomSimulator, scale_to_rms
from tests.support.models import resample_for_whisper
from tests.support.vad_windows import detect_vad_windows

SAMPLE_RATE = 16_000
ENGLISH = ListeningContext(language="en")


@pytest.fixture(scope="module")
def agent_audio(piper):
    """Return three replies, each followed by silence."""
    reply = resample_for_whisper(
        asyncio.run(piper.synthesize("Owls can turn their heads a long way round.")).pcm
    )
    return np.tile(np.pad(reply, (0, 4 * SAMPLE_RATE - len(reply))), 3)


@pytest.fixture(scope="module")
def user_audio(data):
    voice = resample_for_whisper(read_recording(data / "speech/librispeech/2609-156975-0003.flac"))
    return scale_to_rms(voice[SAMPLE_RATE // 2 : 2 * SAMPLE_RATE], SAMPLE_RATE)


def simulate_echo(seed, far_end):
    noise = np.random.default_rng(seed).normal(size=SAMPLE_RATE).astype(np.float32)
    room = RoomSimulator(seed, SAMPLE_RATE, far_end[: 2 * SAMPLE_RATE], [noise])
    # Each reply starts slightly later or earlier than the server expects.
    shifted = np.concatenate(
        [np.roll(part, 130 * index) for index, part in enumerate(np.split(far_end, 3))]
    )
    return np.concatenate([room.simulate_microphone(frame) for frame in np.split(shifted, 120)])


def find_speech_start_seconds(near_end, far_end):
    endpointer = Endpointer("s", ENGLISH)
    event_indexes = (
        index
        for index, window in enumerate(detect_vad_windows(near_end, SAMPLE_RATE, far_end))
        if endpointer.process_window(window)
    )
    return next((index * WINDOW_SECONDS for index in event_indexes), None)


@pytest.mark.parametrize("seed", range(4))
def test_echo_starts_no_turn_even_before_convergence(agent_audio, seed):
    assert find_speech_start_seconds(simulate_echo(seed, agent_audio), agent_audio) is None


@pytest.mark.parametrize("seed", range(4))
def test_speech_no_louder_than_the_echo_is_detected(agent_audio, user_audio, seed):
    near_end = simulate_echo(seed, agent_audio)
    near_end[5 * SAMPLE_RATE : 5 * SAMPLE_RATE + len(user_audio)] += user_audio
    assert 5 < find_speech_start_seconds(near_end, agent_audio) < 5.6


def test_recorded_echo_starts_no_turn(data):
    near_end, far_end = (
        soundfile.read(next(data.glob(f"echo/pairs/*farend*_{side}.wav")), dtype="float32")[0]
        for side in ("mic", "lpb")
    )
    assert find_speech_start_seconds(near_end, far_end) is None


def test_speech_is_unchanged_when_there_is_no_echo(agent_audio, user_audio):
    near_end = np.zeros_like(agent_audio)
    near_end[5 * SAMPLE_RATE : 5 * SAMPLE_RATE + len(user_audio)] = user_audio
    difference = AudioProcessor().process_audio(near_end, agent_audio)[ECHO_CANCELED_ROW] - near_end
    assert difference.std() < 0.2 * near_end.std()


def test_audio_played_while_the_microphone_was_off_is_dropped_from_the_reference():
    reference, tone = EchoReference(), encode_pcm16(np.full(1600, 0.5, np.float32))
    reference.read_aligned_samples(320, received_at=0.02)
    for plays_at in (1, 1.1, 5.05):
        reference.append_audio(
            SpeakerAudio(
                session="s", sequence=0, sample_rate=SAMPLE_RATE, pcm=tone, plays_at=plays_at
            )
        )
        if plays_at == 1.1:
            assert not reference.read_aligned_samples(320, received_at=5).any()
    nonzero_indexes = np.flatnonzero(reference.read_aligned_samples(3200, received_at=5.2))
    assert nonzero_indexes[0] == 800
    assert nonzero_indexes[-1] == 2399


def build_request(echo_free_seconds=0.0, *, overlaps_agent_speech=True, voiced_seconds=0.5):
    segment = SpeechSegment([], overlaps_agent_speech)
    return TranscriptionRequest(np.zeros(1), 0, 0, voiced_seconds, echo_free_seconds, segment)


def test_a_transcript_of_the_played_text_is_echo_unless_the_speech_was_echo_free():
    played_text = "Would you like tea or coffee?"
    assert is_echo("Like tea.", build_request(), played_text, "en")
    assert not is_echo("Like tea.", build_request(echo_free_seconds=0.3), played_text, "en")
    assert not is_echo("Stop!", build_request(), played_text, "en")


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Mm-hmm.", True), ("Uh-huh, yeah.", True), ("No.", False), ("Okay, stop.", False)],
)
def test_backchannels_are_distinguished_from_interruptions(text, expected):
    assert is_backchannel(Transcript(text), build_request(), ENGLISH) == expected


@pytest.mark.parametrize(
    ("text", "probability", "expected"),
    [
        ("How are you?", 0.9, True),
        ("How are you?", 0.05, False),
        ("Stop it.", 0.9, False),
        ("No.", 0.9, False),
        ("Wait, what?", 0.9, False),
        ("Okay, but why?", 0.9, False),
    ],
)
def test_a_misheard_backchannel_is_recognized_by_its_probability(text, probability, expected):
    transcript = Transcript(text, backchannel_probability=probability)
    assert is_backchannel(transcript, build_request(), ENGLISH) == expected


def test_only_short_speech_over_a_statement_is_compared_with_backchannels():
    assert "okay" in list_plausible_backchannels(build_request(), "It rains.", "en")
    assert not list_plausible_backchannels(build_request(), "Tea or coffee? ", "en")
    assert not list_plausible_backchannels(build_request(voiced_seconds=1), "It rains.", "en")
    assert not list_plausible_backchannels(
        build_request(overlaps_agent_speech=False), "It rains.", "en"
    )


def test_a_very_short_sound_in_echo_interrupts_only_if_it_is_a_stop_command():
    request = build_request(voiced_seconds=0.1)
    assert is_echo("Then.", request, "The clock is slow.", "en")
    assert is_echo("No.", request, "The clock is slow.", "en")
    assert not is_echo("Stop.", request, "The clock is slow.", "en")
    assert is_echo("Stop.", request, "I cannot stop the clock.", "en")


def test_yeah_is_an_answer_after_the_reply_or_to_a_yes_no_question():
    yes_no_context = ListeningContext(
        language="en", expectation=AnswerExpectation(kind="yes_no", language="en")
    )
    assert not is_backchannel(
        Transcript("Yeah."), build_request(overlaps_agent_speech=False), ENGLISH
    )
    assert not is_backchannel(Transcript("Yeah."), build_request(), yes_no_context)


def test_a_quick_answer_is_not_echo_if_the_microphone_was_quiet_during_playback(
    agent_audio, user_audio
):
    processor, block_samples = AudioProcessor(), SAMPLE_RATE // 10
    for offset in range(0, SAMPLE_RATE, block_samples):
        processor.process_audio(
            np.zeros(block_samples, np.float32),
            agent_audio[offset : offset + block_samples],
            is_quiet=True,
        )
    assert not processor.process_audio(user_audio, np.zeros_like(user_audio))[HAS_ECHO_ROW].any()
