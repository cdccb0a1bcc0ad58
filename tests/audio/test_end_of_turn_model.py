"""Tests the bundled end-of-turn weights with the smallest real Whisper model."""

import numpy as np

from cuecard_audio.endpointing.end_of_turn_model import find_model
from testkit.datasets.pauses import find_pauses
from testkit.datasets.turns import load_turns, read_with_room_tone
from tests.support.models import resample_for_whisper
from training.end_of_turn.regression import compute_auc, fit_regression


def test_weights_are_used_only_for_the_encoder_that_they_were_trained_on(whisper):
    assert find_model(whisper.fingerprint) is not None
    assert find_model(np.roll(whisper.fingerprint, 1)) is None
    assert find_model(whisper.fingerprint[:-3]) is None


async def test_only_english_gets_a_probability_from_the_model(whisper, speech):
    samples = resample_for_whisper(speech)
    assert 0 < (await whisper.transcribe(samples, "en")).turn_end_probability < 1
    assert (await whisper.transcribe(samples, "hr")).turn_end_probability is None


def test_the_model_tells_ends_from_pauses_for_held_out_speakers(whisper, data):
    turns = [turn for turn in load_turns(data) if turn.is_held_out][:30]
    pauses = [
        pause
        for turn in turns
        for pause in find_pauses(read_with_room_tone(turn), turn.padded_speech_end_seconds)
    ]
    probabilities = [
        whisper.end_of_turn_model.predict_probability(whisper.extract_features(pause.samples))
        for pause in pauses
    ]
    labels = np.array([pause.is_end for pause in pauses])
    assert compute_auc(np.array(probabilities), labels) > 0.8


def test_fitted_weights_apply_to_features_that_are_not_standardized():
    features = np.random.default_rng(0).normal([100, -5], [20, 0.01], (500, 2))
    labels = features[:, 0] > 110
    weights, bias = fit_regression(features, labels, l2_penalty=0.1)
    assert np.mean((features @ weights + bias > 0) == labels) > 0.98
