"""Tests the timelines and poses that `avatar` publishes, with the real TTS voice."""

from itertools import pairwise

import numpy as np
import pytest

from cuecard.messages.avatar import AvatarTimeline, Mood, Phoneme, Playhead
from cuecard_avatar.audio_visemes import AudioVisemeEstimator
from cuecard_avatar.behavior import AvatarBehavior
from cuecard_avatar.phoneme_visemes import build_viseme_keyframes
from tests.support.client import connect
from tests.support.dialogue import Dialogue

VOWELS = ("aa", "E", "I", "O", "U")


def test_stress_and_spaces_start_a_phoneme_early_and_length_marks_extend_it():
    phonemes = [Phoneme(symbol, 10 * index - 10) for index, symbol in enumerate("^mˈɑːp fˈɪʃ.")]  # noqa: RUF001
    keyframes = [
        (at_ms, viseme) for at_ms, viseme, _ in build_viseme_keyframes(phonemes, 1000, 200)
    ]
    assert keyframes == [
        *((1000, "sil"), (1000, "PP"), (1010, "aa"), (1040, "PP"), (1050, "FF")),
        *((1070, "I"), (1090, "CH"), (1100, "sil"), (1200, "sil")),
    ]


async def test_closed_lip_visemes_coincide_with_low_audio_levels(piper):
    pcm, phonemes = await piper.synthesize("A happy puppy bought a paper map.")
    rms = np.frombuffer(pcm, np.int16)[: len(pcm) // 48 * 24].reshape(-1, 24).std(axis=1)
    keyframes = build_viseme_keyframes(phonemes, 0, len(rms))
    spans = [
        (keyframe.viseme, keyframe.at_ms, following.at_ms)
        for keyframe, following in pairwise(keyframes)
    ]
    closed_levels, open_levels = (
        [rms[start:end].mean() for viseme, start, end in spans if viseme in visemes and end > start]
        for visemes in (("PP",), VOWELS)
    )
    assert len(closed_levels) == 8
    assert np.median(closed_levels) < np.median(open_levels) / 2


def test_audio_visemes_do_not_depend_on_chunk_size(speech):
    pcm, estimator = speech + bytes(4800), AudioVisemeEstimator()
    expected = AudioVisemeEstimator().estimate_keyframes(pcm, 0)
    chunked = [
        keyframe
        for offset in range(0, len(pcm), 1234)
        for keyframe in estimator.estimate_keyframes(pcm[offset : offset + 1234], offset / 48)
    ]
    assert chunked == expected
    assert {"PP", "aa"} <= {keyframe.viseme for keyframe in expected}
    assert expected[-1].viseme == "sil"


@pytest.mark.parametrize(
    ("text", "expression", "gestures"),
    [("4", "happy", ["cheer"]), ("5", "concerned", ["tilt"]), ("Say it again", "curious", [])],
)
def test_the_stage_sets_the_expression_and_a_verdict_overrides_it(text, expression, gestures):
    stage = "{name: a, expression: curious, ask: Two and two, expect: number, answer: 4}"
    behavior = AvatarBehavior("s")
    behavior.state = "speaking"
    keyframes = behavior.start_reply(Dialogue(f"stages: [{stage}]").say(text).cue.mood)
    assert behavior.pose.expression == expression
    assert [keyframe.gesture for keyframe in keyframes] == gestures


def test_gaze_follows_the_user_except_while_thinking():
    behavior = AvatarBehavior("s")
    behavior.start_reply(Mood())
    behavior.gaze_target = (0.3, -0.2)
    assert behavior.pose.gaze == (0.3, -0.2)
    behavior.state = "thinking"
    assert behavior.pose.gaze != (0.3, -0.2)


async def test_a_bus_subscriber_receives_the_timeline_and_playhead(nats_url, start_cuecard, piper):
    cuecard = await start_cuecard(nats_url=nats_url)
    cuecard.tts.synthesize = piper.synthesize
    cuecard.llm.response = "Maybe so, Bob. Is it?"
    async with (
        connect(cuecard.url, events="cuecard", avatar="true") as client,
        cuecard.runtime.bus.subscribe(f"cuecard.avatar.{client.session}.*") as subscription,
    ):
        await client.request_reply("Well?")
        timelines, playheads = [], []
        while not playheads or playheads[-1].plays_at:
            delivery = await anext(subscription)
            for message_type, messages in ((AvatarTimeline, timelines), (Playhead, playheads)):
                if delivery.subject.endswith(message_type.topic.rpartition(".")[2]):
                    messages.append(message_type.decode(delivery.data))
    times = [keyframe.at_ms for timeline in timelines for keyframe in timeline.visemes]
    duration_ms = pytest.approx(len(client.get_last_audio()) / 48, abs=2)
    assert times == sorted(times)
    assert times[-1] == duration_ms
    assert playheads[-1].position_ms == duration_ms
    assert playheads[0].position_ms == 0
    assert "brows" in str(timelines[-1].gestures)
    assert len(client.get_events("cuecard.avatar.timeline")) == len(timelines)
    assert "speaking" in [pose["state"] for pose in client.get_events("cuecard.avatar.pose")]
