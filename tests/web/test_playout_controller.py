"""Tests reply pacing and the estimate of played text, on a virtual clock."""

import asyncio
import base64
from contextlib import asynccontextmanager

import pytest

from cuecard.clock import Clock
from cuecard.concurrency.tasks import run_in_background
from cuecard.media.pcm import BYTES_PER_MS
from cuecard.messages.audio_input import SpeakerAudio
from cuecard.messages.client_requests import CancelRequested, PlaybackProgress
from cuecard.messages.replies import (
    ReplyAudio,
    ReplyCancelled,
    ReplyEnded,
    ReplyPaused,
    ReplyStarted,
    TurnTiming,
)
from cuecard_web.realtime.handlers.conversation import ConversationHandler
from cuecard_web.realtime.protocol.server_events import ServerEventWriter, SessionConfig
from cuecard_web.realtime.throttle import Throttle

pytestmark = pytest.mark.looptime
REPLY_FIELDS = {"session": "s", "reply": "r"}


def build_one_second_frame(caption, sequence, reply="r"):
    pcm = bytes(48_000)
    return ReplyAudio(
        session="s",
        reply=reply,
        sequence=sequence,
        sample_rate=24_000,
        pcm=pcm,
        caption=caption,
        clause_bytes=len(pcm),
    )


class FakeSession:
    """Records the client events and bus messages of a conversation's playout listeners."""

    def __init__(self):
        self.events, self.messages = [], []
        self.conversation = ConversationHandler(
            SessionConfig("s", "any", is_audio_enabled=True),
            Clock(),
            ServerEventWriter(self.events.append, extended=True),
            self.messages.append,
        )
        self.controller = self.conversation.playout

    @property
    def reports(self):
        return [message for message in self.messages if isinstance(message, PlaybackProgress)]

    def get_events(self, event_type):
        return [event for event in self.events if event["type"] == event_type]

    def get_sent_seconds(self):
        deltas = self.get_events("response.output_audio.delta")
        return sum(len(base64.b64decode(event["delta"])) for event in deltas) / 48_000


@asynccontextmanager
async def start_playout():
    playout = FakeSession()
    async with run_in_background(playout.controller.run()):
        playout.controller.handle_reply_message(
            ReplyStarted(**REPLY_FIELDS, turn="t", paused=False, with_audio=True)
        )
        playout.controller.handle_reply_message(build_one_second_frame("One two six ten,", 0))
        playout.controller.handle_reply_message(build_one_second_frame(" and the end now.", 1))
        yield playout


async def test_audio_stays_just_ahead_of_playback_and_captions_stay_in_sync():
    async with start_playout() as playout:
        playout.controller.handle_reply_message(ReplyEnded(**REPLY_FIELDS))
        await asyncio.sleep(0.5)
        assert 0.56 <= playout.get_sent_seconds() <= 0.62
        assert len(playout.get_events("response.output_audio_transcript.delta")) == 1
        await asyncio.sleep(1.45)
        assert not playout.get_events("response.done")
        await asyncio.sleep(0.1)
    assert playout.reports[-1].text == "One two six ten, and the end now."
    assert playout.reports[-1].finished
    states = [event["state"] for event in playout.get_events("cuecard.state")]
    assert states == ["thinking", "speaking", "listening"]


async def test_the_echo_reference_matches_the_sent_audio_and_flags_the_ending():
    async with start_playout() as playout:
        playout.controller.handle_reply_message(ReplyEnded(**REPLY_FIELDS))
        await asyncio.sleep(2.5)
    echo_references = [message for message in playout.messages if isinstance(message, SpeakerAudio)]
    assert sum(len(chunk.pcm) for chunk in echo_references) / 48_000 == playout.get_sent_seconds()
    assert (
        "".join(chunk.caption for chunk in echo_references) == "One two six ten, and the end now."
    )
    assert not echo_references[0].ending
    assert echo_references[-1].ending


async def test_a_pause_holds_the_audio_and_loses_none():
    async with start_playout() as playout:
        await asyncio.sleep(0.5)
        playout.controller.handle_reply_message(ReplyPaused(**REPLY_FIELDS, paused=True))
        await asyncio.sleep(10)
        assert playout.get_sent_seconds() <= 0.65
        playout.controller.handle_reply_message(ReplyPaused(**REPLY_FIELDS, paused=False))
        await asyncio.sleep(2)
        assert playout.get_sent_seconds() == 2


async def test_a_cancelled_reply_keeps_the_words_played_and_its_late_frames_are_dropped():
    async with start_playout() as playout:
        await asyncio.sleep(0.5)
        playout.controller.handle_reply_message(ReplyCancelled(**REPLY_FIELDS, by_speech=True))
        playout.controller.handle_reply_message(
            ReplyStarted(session="s", reply="r2", turn="t", paused=False, with_audio=True)
        )
        playout.controller.handle_reply_message(build_one_second_frame(" Stale.", 0))
        await asyncio.sleep(5)
        assert playout.get_sent_seconds() <= 0.65
        assert playout.reports[-1].text == "One two"


async def test_the_clients_own_position_corrects_the_estimate_but_cannot_add_unsent_words():
    async with start_playout() as playout:
        await asyncio.sleep(0.73)
        playout.controller.truncate_reply("r", 250 * BYTES_PER_MS)
        assert playout.reports[-1].text == "One"
        playout.controller.truncate_reply("r", 60_000 * BYTES_PER_MS)
        assert playout.reports[-1].text == "One two six"


async def test_a_displayed_caption_counts_as_played_even_after_a_truncation():
    async with start_playout() as playout:
        await asyncio.sleep(0.1)
        playout.controller.mark_caption_played()
        playout.controller.truncate_reply("r", 100 * BYTES_PER_MS)
        assert playout.conversation.reporter.record_request.text == "One two six ten,"
        assert playout.conversation.reporter.record_request.cut_off


async def test_a_reply_with_a_missing_frame_fails_rather_than_skips():
    async with start_playout() as playout:
        playout.controller.handle_reply_message(build_one_second_frame(" Later.", 3))
        assert playout.get_events("response.done")[0]["response"]["status"] == "failed"
        assert playout.get_events("error")[0]["error"]["code"] == "reply_failed"


async def test_gateway_receives_the_played_text_before_a_cancellation():
    async with start_playout() as playout:
        await asyncio.sleep(0.5)
        playout.controller.cancel_reply()
        report, cancellation = playout.messages[-2:]
    assert report.text == "One two"
    assert cancellation == CancelRequested(**REPLY_FIELDS)


async def test_latency_is_measured_once_and_reported_with_its_delivery_stage():
    playout, frame = FakeSession(), build_one_second_frame("One.", 0)
    frame.timing = TurnTiming(voiced_at=1, stages={"llm": 0.1}, scenario="any", backend="local")
    playout.controller.handle_reply_message(
        ReplyStarted(**REPLY_FIELDS, turn="t", paused=False, with_audio=True)
    )
    playout.controller.handle_reply_message(frame)
    (timing,) = playout.get_events("cuecard.timing")
    assert list(timing["stages"]) == ["llm", "delivery"]
    assert playout.reports[-1].stages == timing["stages"]


async def test_a_flood_is_slowed_to_four_times_real_time_after_a_burst():
    throttle, clock = Throttle(), asyncio.get_running_loop().time
    started_at = clock()
    for _ in range(30):
        await throttle.charge_cost(1)
    assert clock() == started_at
    for _ in range(40):
        await throttle.charge_cost(1)
    assert clock() - started_at == pytest.approx(10)
