"""Where a reply is split for TTS at different generation rates, on a virtual clock."""

import asyncio
import re

import pytest

from cuecard.media.pcm import BYTES_PER_MS
from cuecard_gateway.tts.protocol import SynthesizedAudio
from tests.support.cascade import open_cascade, run_turn, stream_steps

pytestmark = pytest.mark.looptime

REPLY = (
    "The library opens at nine on every weekday morning, and it stays open until late in the "
    "evening. You can borrow up to ten books at a time with your card."
)


class TimedTTS:
    language = "en"

    async def synthesize(self, clause, language=None):
        await asyncio.sleep(0.02 + 0.004 * len(clause))
        return SynthesizedAudio(bytes(62 * len(clause) * BYTES_PER_MS))


async def run_turn_at_rate(tokens_per_second):
    steps = [(1 / tokens_per_second, token) for token in re.findall(r" ?\w{1,4}|\W", REPLY)]
    async with open_cascade(stream_steps(*steps), voice=TimedTTS()) as cascade:
        await run_turn(cascade)  # This measures the rate.
        return await run_turn(cascade)


@pytest.mark.parametrize("tokens_per_second", [2, 3, 4, 5, 7, 10, 15, 25, 100])
async def test_no_silence_falls_inside_a_clause(tokens_per_second):
    turn = await run_turn_at_rate(tokens_per_second)
    caption, playback_ends_at, gaps = "", 0, []
    for frame, sent_at in zip(turn.frames, turn.times, strict=True):
        if caption[-1:].isalnum():
            gaps.append(sent_at - playback_ends_at)
        caption += frame.caption
        playback_ends_at = max(playback_ends_at, sent_at) + len(frame.pcm) / BYTES_PER_MS / 1000
    assert caption.replace("One moment.", "").split() == REPLY.split()
    assert max(gaps, default=0) < 0.1


@pytest.mark.parametrize(
    ("tokens_per_second", "first_caption"),
    [(25, "The library"), (6, "The library opens"), (4, "The library opens at nine on every")],
)
async def test_a_slower_model_gets_a_longer_first_clause(tokens_per_second, first_caption):
    assert (await run_turn_at_rate(tokens_per_second)).frames[0].caption == first_caption


async def test_a_fast_model_is_split_only_at_punctuation_after_the_start():
    captions = [frame.caption for frame in (await run_turn_at_rate(100)).frames if frame.caption]
    assert [caption[-1] for caption in captions[1:]] == [",", ".", "."]
