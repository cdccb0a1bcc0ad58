"""The latency benchmark attributes audio to the right turn, and reports what it measured."""

import base64
from pathlib import Path

import numpy as np
import pytest

from cuecard.media.pcm import REALTIME_SAMPLE_RATE
from loadtests.benchmarks.latency.report import build_report
from testkit.clients.latency_client import LatencyClient
from testkit.datasets.speech import Clip

CLIP = Clip(Path("clip.wav"), "", b"", voice_end_seconds=1, voice_start_seconds=0)


@pytest.fixture
def client():
    return LatencyClient(realtime=None, quiet_seconds=0)


def start_turn(client, voice_ended_at):
    turn = client.start_clip(CLIP)
    turn.voice_ended_at = voice_ended_at
    return turn


def receive_audio(client, response_id, now, caption="", levels=(0.5,) * 10):
    """Deliver `caption`, then 0.1 s of audio at each of `levels`."""
    samples = np.repeat(levels, REALTIME_SAMPLE_RATE // 10) * 32767
    audio = base64.b64encode(samples.astype(np.int16).tobytes())
    for stream, delta in (("output_audio_transcript", caption), ("output_audio", audio)):
        event = {"type": f"response.{stream}.delta", "response_id": response_id, "delta": delta}
        client.handle_event(event, now)


def build_row(system, round_index, seconds, *, cut_off=False, model_seconds=1):
    return {
        "system": system,
        "round": round_index,
        "seconds": seconds,
        "cut_off": cut_off,
        "silences": [],
        "stages": {"end_of_turn": 9, "transcription": 0.5, "first_token": model_seconds - 0.5},
        "other_cpu_seconds": 0,
        "decode_tokens_per_second": 20,
    }


def test_late_audio_of_a_reply_is_neither_a_cut_off_nor_first_audio_of_the_next_turn(client):
    previous_turn = start_turn(client, voice_ended_at=10)
    receive_audio(client, "first", now=11)
    turn = start_turn(client, voice_ended_at=20)
    receive_audio(client, "first", now=19)
    receive_audio(client, "first", now=20.5)
    assert turn.first_audio_at is None
    receive_audio(client, "second", now=22)
    assert (previous_turn.latency_seconds, turn.latency_seconds) == (1, 2)


def test_a_new_reply_before_the_end_of_the_voice_is_a_cut_off(client):
    turn = start_turn(client, voice_ended_at=10)
    receive_audio(client, "first", now=9)
    assert turn.is_cut_off
    assert turn.latency_seconds is None


def test_only_a_silence_after_punctuation_is_between_clauses(client):
    turn = start_turn(client, voice_ended_at=10)
    receive_audio(client, "reply", 11, "I think that")
    receive_audio(client, "reply", 12.4, " owls can,")
    receive_audio(client, "reply", 14, " at night.", levels=(0.5, 0, 0, 0.5))
    silences = [(silence.seconds, silence.ends_clause) for silence in turn.list_silences()]
    assert silences == [(0.4, False), (0.6, True), (0.2, False)]


def test_the_report_pairs_only_the_rounds_that_every_system_timed():
    report = build_report(
        [
            build_row("cuecard", 0, 1, model_seconds=1.5),
            build_row("baseline", 0, 4, model_seconds=2),
            build_row("baseline", 1, 6),
            build_row("cuecard", 1, None, cut_off=True),
            build_row("cuecard", 2, 2),
            build_row("baseline", 2, None),
        ]
    )
    systems, latencies = report["systems"], report["latency_seconds"]
    assert [(row["cut_off"], row["unanswered"]) for row in systems.values()] == [(1, 0), (0, 1)]
    assert latencies["all_timed_turns"]["baseline"]["cuecard_ratio"]["p50"] == 0.3
    assert latencies["turns_timed_by_all_systems"]["baseline"]["cuecard_ratio"]["p50"] == 0.25
    assert report["model_stage_seconds"]["paired_ratio"]["p50"] == 0.75
