"""The pauses inside a synthesized clause."""

import numpy as np

from cuecard.messages.avatar import Phoneme
from cuecard_gateway.tts.clause_audio import shorten_pauses

SAMPLE_RATE = 1000


def test_a_long_pause_is_shortened_and_the_later_phonemes_move_with_it():
    amplitudes, durations_ms = [0.5, 0, 0.5, 0, 0.5], [100, 150, 100, 500, 100]
    phonemes = [Phoneme("a", 0), Phoneme("b", 250), Phoneme(",", 350), Phoneme("c", 850)]
    samples, phonemes = shorten_pauses(np.repeat(amplitudes, durations_ms), SAMPLE_RATE, phonemes)
    assert np.array_equal(samples, np.repeat(amplitudes, [100, 150, 100, 199, 100]))
    assert [phoneme.at_ms for phoneme in phonemes] == [0, 250, 350, 549]
