"""Tests the audio session worker with the real VAD and a scripted STT model."""

import asyncio

import pytest

from cuecard.bus.in_memory import InMemoryBus
from cuecard.cluster.session_host import SessionContext
from cuecard.concurrency.tasks import run_in_background
from cuecard.messages.audio_input import ClearAudio, CommitAudio, MicrophoneAudio
from cuecard.messages.speech_events import SpeechEnded
from cuecard.settings import Settings
from cuecard_audio.preprocessing.vad import VoiceActivityDetector, load_silero
from cuecard_audio.session_worker import AudioSessionWorker
from tests.support.models import ScriptedSTT, generate_silence

pytestmark = pytest.mark.looptime


class FailingSTT:
    async def transcribe(self, *_):
        raise MemoryError


async def run_turn(
    pcm, *, stt=None, lost_sequence=None, final_command=None, first_sequence=0, follows_pause=False
):
    bus = InMemoryBus()
    worker = AudioSessionWorker(
        SessionContext(bus, "s", 1),
        VoiceActivityDetector(load_silero()),
        stt or ScriptedSTT(),
        Settings(),
    )
    async with (
        bus.subscribe(SpeechEnded.topic.format(session="s")) as subscription,
        run_in_background(worker.run()),
    ):
        for sequence, offset in enumerate(range(0, len(pcm), 960), first_sequence):
            fields = {"sequence": sequence, "pcm": pcm[offset : offset + 960], "received_at": 0}
            fields["follows_pause"] = follows_pause and sequence == first_sequence
            if sequence != lost_sequence:
                await worker.handle(MicrophoneAudio(session="s", sample_rate=24_000, **fields))
            await asyncio.sleep(0.02)
        if final_command:
            await worker.handle(final_command(session="s"))
        return SpeechEnded.decode((await anext(subscription)).data).utterance


async def test_a_missing_frame_garbles_the_turn(speech):
    assert (await run_turn(speech + generate_silence(2), lost_sequence=30)).garbled


@pytest.mark.parametrize("follows_pause", [False, True])
async def test_a_new_replica_garbles_a_turn_unless_it_received_the_start(speech, follows_pause):
    utterance = await run_turn(
        speech + generate_silence(2), first_sequence=500, follows_pause=follows_pause
    )
    assert utterance.garbled != follows_pause


async def test_a_failed_transcription_garbles_the_turn(speech):
    assert (await run_turn(speech + generate_silence(2), stt=FailingSTT())).garbled


async def test_a_client_that_stops_sending_still_gets_its_turn(speech):
    assert (await run_turn(speech)).text == "Hello there."


async def test_a_commit_ends_the_turn_without_waiting(speech):
    clock = asyncio.get_running_loop().time
    started_at = clock()
    assert (await run_turn(speech, final_command=CommitAudio)).text == "Hello there."
    assert clock() - started_at < len(speech) / 48_000 + 0.1


async def test_clearing_discards_the_turn(speech):
    assert await run_turn(speech, final_command=ClearAudio) is None
