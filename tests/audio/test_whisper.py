"""Tests transcription with the real Silero VAD and the smallest real Whisper model."""

import asyncio

import numpy as np
import pytest
import soxr

from cuecard.media.pcm import decode_pcm16
from cuecard.messages.speech_events import ListeningContext
from cuecard_audio.endpointing.delay_policy import MIN_SENTENCE_END_PROBABILITY
from cuecard_audio.endpointing.endpointer import Endpointer
from cuecard_audio.stt.decoding_checks import has_repetition
from cuecard_audio.stt.onnx_whisper import OnnxWhisper, TokenTree
from cuecard_audio.stt.protocol import DecodingHints, Priority
from cuecard_cli.devices.wav import read_recording
from testkit.datasets.speech import load_clips
from testkit.datasets.word_error_rate import compute_word_error_rate
from tests.support.models import generate_silence, resample_for_whisper
from tests.support.vad_windows import detect_vad_windows

SENTENCES = [
    "The first thing I did this morning was open the window.",
    "After that I made some coffee and read the newspaper.",
    "My neighbor came over to borrow a ladder for his garden.",
    "We talked for a while about the weather and the price of bread.",
    "In the afternoon I walked down to the river with my dog.",
    "There were children playing football on the grass.",
    "I bought a bag of apples at the market on the way home.",
    "When the sun went down I cooked dinner for my family.",
    "Then we all sat together and watched an old movie.",
    "The very last thing I did was turn off the kitchen light.",
]


async def transcribe_turns(whisper, pcm, sample_rate=24_000):
    samples = soxr.resample(
        decode_pcm16(generate_silence(1) + pcm + generate_silence(3)), 24_000, sample_rate
    )
    endpointer, turns = Endpointer("s", ListeningContext(language="en")), {}
    for window in detect_vad_windows(samples, sample_rate):
        events = endpointer.process_window(window)
        if request := endpointer.pending_request and endpointer.get_next_request():
            events += endpointer.handle_transcript(
                request, await whisper.transcribe(request.samples), 0
            )
        turns |= {
            event.turn: event.utterance.text
            for event in events
            if getattr(event, "utterance", None)
        }
    return list(turns.values())


@pytest.mark.parametrize("sample_rate", [8000, 16_000, 44_100, 48_000])
async def test_speech_is_transcribed_at_any_sample_rate(whisper, piper, sample_rate):
    (text,) = await transcribe_turns(
        whisper, (await piper.synthesize(SENTENCES[0])).pcm, sample_rate
    )
    assert compute_word_error_rate([SENTENCES[0]], [text]) < 0.2


@pytest.mark.parametrize("sentence_count", [4, 10])
async def test_speech_longer_than_the_window_is_decoded_whole(whisper, piper, sentence_count):
    samples = resample_for_whisper(
        (await piper.synthesize(" ".join(SENTENCES[:sentence_count]))).pcm
    )
    assert len(samples) / 16_000 > {4: 10, 10: 30}[sentence_count]
    text = (await whisper.transcribe(samples)).text
    assert compute_word_error_rate([" ".join(SENTENCES[:sentence_count])], [text]) < 0.1


@pytest.mark.parametrize(
    "second_clip_id", ["2609-156975-0008", "3005-163389-0000", "533-1066-0005"]
)
async def test_a_second_voice_in_the_turn_is_not_dropped(whisper, data, second_clip_id):
    clips = {clip.path.stem: clip for clip in load_clips(data)}
    pair = (clips["1688-142285-0002"], clips[second_clip_id])
    transcript = await whisper.transcribe(resample_for_whisper(b"".join(clip.pcm for clip in pair)))
    assert len(transcript.text) > 0.8 * sum(len(clip.transcript) for clip in pair)


@pytest.mark.parametrize(("name", "word"), [("an442-mmxg-b", "yes"), ("an443-mmxg-b", "no")])
async def test_a_one_word_answer_is_transcribed_once(whisper, data, name, word):
    (text,) = await transcribe_turns(whisper, read_recording(data / f"speech/an4/{name}.wav"))
    assert len(text.split()) == 1
    assert text.lower().startswith(word)


async def test_without_a_model_half_a_sentence_has_a_low_end_probability(
    whisper, piper, monkeypatch
):
    monkeypatch.setattr(whisper, "end_of_turn_model", None)
    samples = resample_for_whisper((await piper.synthesize(SENTENCES[4])).pcm)
    half, whole = [await whisper.transcribe(part) for part in (samples[:26_000], samples)]
    assert (
        half.sentence_end_probability
        < MIN_SENTENCE_END_PROBABILITY
        < whole.sentence_end_probability
    )


@pytest.fixture(scope="module")
def sentence_samples(piper):
    return resample_for_whisper(asyncio.run(piper.synthesize(SENTENCES[0])).pcm)


async def test_onnx_runtime_and_ctranslate2_agree(whisper, sentence_samples, monkeypatch):
    assert isinstance(whisper._onnx_model, OnnxWhisper)
    actual = await whisper.transcribe(sentence_samples)
    monkeypatch.setattr(whisper, "_onnx_model", None)
    expected = await whisper.transcribe(sentence_samples)
    assert compute_word_error_rate([expected.text], [actual.text]) < 0.2
    assert actual.turn_end_probability == pytest.approx(expected.turn_end_probability, abs=0.2)


def test_a_model_in_an_unknown_format_is_left_to_ctranslate2(tmp_path):
    (tmp_path / "model.bin").write_bytes(bytes(100))
    assert OnnxWhisper.load(tmp_path / "model.bin", 1) is None


async def test_a_right_draft_saves_decoder_steps_and_a_wrong_one_is_ignored(
    whisper, sentence_samples, monkeypatch
):
    step_counts, texts, predict_next = [], [], TokenTree.predict_next

    def count_step(tree, sequences):
        step_counts[-1] += 1
        return predict_next(tree, sequences)

    monkeypatch.setattr(TokenTree, "predict_next", count_step)
    for draft_text in (SENTENCES[0], SENTENCES[1]):
        step_counts.append(0)
        hints = DecodingHints(draft_text)
        texts.append((await whisper.transcribe(sentence_samples, hints=hints)).text)
    assert compute_word_error_rate([SENTENCES[0]] * 2, texts) < 0.2
    assert step_counts[0] < step_counts[1]


@pytest.mark.parametrize(
    ("priority", "has_final_job", "is_transcribed"),
    [
        (Priority.INTERIM, False, True),
        (Priority.INTERIM, True, False),
        (Priority.REQUIRED_INTERIM, True, True),
        (Priority.OBSOLETE, False, False),
    ],
)
async def test_an_interim_transcription_yields_to_a_final_one(
    whisper, sentence_samples, priority, has_final_job, is_transcribed
):
    jobs = [whisper.transcribe(sentence_samples, "en", lambda: priority)]
    jobs += [whisper.transcribe(sentence_samples)] if has_final_job else []
    interim, *finals = await asyncio.gather(*jobs)
    assert bool(interim.text) == is_transcribed
    assert all(final.text for final in finals)


async def test_only_a_phrase_that_sounds_like_the_speech_is_probable(whisper, data):
    samples = resample_for_whisper(read_recording(data / "speech/an4/an442-mmxg-b.wav"))
    unlike, alike = [
        await whisper.transcribe(samples, hints=DecodingHints(backchannels=(phrase,)))
        for phrase in ("okay", "yes")
    ]
    assert unlike.backchannel_probability < 0.1 < alike.backchannel_probability


async def test_a_real_thank_you_is_kept(whisper, piper):
    (text,) = await transcribe_turns(whisper, (await piper.synthesize("Thank you.")).pcm)
    assert "thank you" in text.lower()


@pytest.mark.parametrize("level", [0, 30, 3000])
async def test_silence_and_white_noise_make_no_turn(whisper, level):
    noise = np.random.default_rng(0).normal(0, level, 24_000 * 10).astype("<i2").tobytes()
    assert await transcribe_turns(whisper, noise) == []


@pytest.mark.parametrize("name", ["doing_the_dishes", "noise_freesound_573577"])
async def test_real_noise_makes_no_turn(whisper, data, name):
    assert await transcribe_turns(whisper, read_recording(data / f"echo/noise/{name}.wav")) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yes. Yes.", True),
        ("Where is it? Where is it? Where", True),
        ("Replied he, replied", True),
        ("2, 9, 9, 2", False),
        ("It is very very good.", False),
    ],
)
def test_decoder_repetition_is_distinguished_from_ordinary_speech(text, expected):
    assert has_repetition(text) == expected
