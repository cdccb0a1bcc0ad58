"""Tests the endpointer's events with synthetic VAD windows and transcripts."""

import numpy as np
import pytest

from cuecard.language.answer_tagger import AnswerExpectation
from cuecard.messages.speech_events import ListeningContext, SpeechEnded
from cuecard_audio.endpointing.endpointer import Endpointer
from cuecard_audio.preprocessing.vad import WINDOW_SAMPLES, WINDOW_SECONDS, VADWindow
from cuecard_audio.stt.protocol import Priority, Transcript


class EndpointerDriver:
    """Feeds windows to an endpointer, and answers each request at once with `text`."""

    def __init__(self, delay_scale=1):
        self.endpointer = Endpointer("s", ListeningContext(language="en"), delay_scale)
        self.turn_end_probability = None
        self.text, self.sentence_end_probability = "Good morning.", 0.9
        self.now = 0
        self.events = []
        self.requests = []

    def feed_speech(self, seconds, probability=0.9, rms=0.1, **window_fields):
        for _ in range(round(seconds / WINDOW_SECONDS)):
            self.now += WINDOW_SECONDS
            samples = np.full(WINDOW_SAMPLES, probability, np.float32)
            events = self.endpointer.process_window(
                VADWindow(samples, probability, rms, self.now, 0, **window_fields)
            )
            if request := self.endpointer.get_next_request():
                self.requests.append(request)
                events += self.endpointer.handle_transcript(
                    request,
                    Transcript(self.text, self.sentence_end_probability, self.turn_end_probability),
                    0,
                )
            self.events += events
        return self

    def feed_silence(self, seconds, **window_fields):
        return self.feed_speech(seconds, probability=0, rms=0, **window_fields)

    @property
    def event_names(self):
        return [type(event).__name__.removeprefix("Speech") for event in self.events]

    @property
    def end_events(self):
        return [event for event in self.events if isinstance(event, SpeechEnded)]


@pytest.fixture
def driver():
    return EndpointerDriver()


def test_a_turn_pauses_then_ends_then_is_finalized(driver):
    assert driver.feed_speech(0.95).feed_silence(0.1).event_names == [
        "Started",
        "Sustained",
        "Paused",
    ]
    assert driver.feed_silence(0.55).event_names[3:] == []
    assert driver.feed_silence(0.1).event_names[3:] == ["Ended"]
    assert driver.feed_silence(1.1).event_names[4:] == []
    assert driver.feed_silence(0.1).event_names[4:] == ["Finalized"]
    assert driver.endpointer.is_idle


def test_silence_and_clicks_start_nothing(driver):
    assert (
        driver.feed_silence(5)
        .feed_speech(0.032)
        .feed_silence(5)
        .feed_speech(5, probability=0.3)
        .event_names
        == []
    )


def test_audio_without_words_has_no_utterance(driver):
    driver.text = ""
    assert driver.feed_speech(0.2).feed_silence(1).event_names == ["Started", "Ended", "Finalized"]
    assert driver.end_events[0].utterance is None


def test_speech_that_resumes_after_the_end_joins_the_turn_and_is_decoded_with_it(driver):
    driver.feed_speech(0.32).feed_silence(1).feed_speech(0.32).feed_silence(3)
    assert len(driver.end_events) == 2
    assert len({event.turn for event in driver.events}) == 1
    assert np.count_nonzero(driver.requests[-1].samples) == 20 * WINDOW_SAMPLES


def test_speech_after_finalization_is_a_new_turn(driver):
    driver.feed_speech(0.3).feed_silence(2).feed_speech(0.3).feed_silence(2)
    assert len({event.turn for event in driver.end_events}) == 2


@pytest.mark.parametrize(
    "text", ["I went to the", "Well,", "It is, um.", "I think...", "Cats and."]
)
def test_an_incomplete_sentence_gets_a_longer_delay(driver, text):
    driver.text = text
    assert not driver.feed_speech(1).feed_silence(1.6).end_events
    assert driver.feed_silence(0.1).end_events


@pytest.mark.parametrize(
    ("text", "sentence_end_probability", "kind", "seconds"),
    [
        ("You don't mean that.", 0.3, None, 1.65),
        ("Yes", 0, None, 0.7),
        ("Just tell me.", 0.9, "number", 0.48),
        ("43", 0, "number", 0.35),
        ("Forty.", 0.9, "number", 0.9),
    ],
)
def test_the_delay_depends_on_end_probability_and_expectation(
    driver, text, sentence_end_probability, kind, seconds
):
    driver.text, driver.sentence_end_probability = text, sentence_end_probability
    driver.endpointer.listening.expectation = kind and AnswerExpectation(kind=kind, language="en")
    assert not driver.feed_speech(0.5).feed_silence(seconds - 0.05).end_events
    assert driver.feed_silence(0.1).end_events


@pytest.mark.parametrize(
    ("text", "probability", "scale", "seconds"),
    [
        ("Good morning.", 0.95, 1, 0.35),
        ("Good morning.", 0.6, 1, 1.125),
        ("Good morning.", 0.1, 1, 1.9),
        ("Good morning.", 0.95, 2, 0.7),
        ("Good morning.", None, 2, 1.4),
        ("I went to the", 0.95, 1, 1.65),
    ],
)
def test_the_models_probability_and_the_scale_set_the_delay(text, probability, scale, seconds):
    driver = EndpointerDriver(scale)
    driver.text, driver.turn_end_probability = text, probability
    assert not driver.feed_speech(0.5).feed_silence(seconds - 0.05).end_events
    assert driver.feed_silence(0.1).end_events


def test_a_false_start_leaves_the_turn_open_for_the_longest_delay(driver):
    driver.turn_end_probability = 0.99
    driver.feed_speech(1).feed_silence(0.6).feed_silence(1.2, overlaps_agent_speech=True)
    assert driver.event_names[-1] == "Ended"
    driver.text = "To you."
    driver.feed_speech(0.5, overlaps_agent_speech=True).feed_silence(3)
    assert driver.event_names.count("Finalized") == 1
    assert driver.end_events[-1].utterance.text == "Good morning. To you."


def test_a_quick_answer_to_a_short_reply_is_a_new_turn(driver):
    driver.turn_end_probability = 0.99
    driver.feed_speech(1).feed_silence(0.6).feed_silence(0.6, is_reply_ending=True)
    assert driver.event_names[-1] == "Finalized"


def test_speech_in_echo_needs_a_longer_onset_and_is_never_sustained(driver):
    assert driver.feed_speech(0.13, near_end_confidence=0.4).feed_silence(1).event_names == []
    assert "Sustained" not in driver.feed_speech(2, near_end_confidence=0.4).event_names[1:]
    assert driver.event_names[0] == "Started"


def test_echo_just_after_the_end_does_not_change_the_transcript(driver):
    driver.feed_speech(1).feed_silence(0.8).text = ""
    driver.feed_speech(0.2, near_end_confidence=0.67, overlaps_agent_speech=True).feed_silence(0.3)
    assert [event.utterance.text for event in driver.end_events] == ["Good morning."] * 2
    assert np.count_nonzero(driver.requests[-1].samples) < 8 * WINDOW_SAMPLES


def test_continuous_speech_produces_interim_transcripts(driver):
    assert driver.feed_speech(6).event_names == [
        "Started",
        "Sustained",
        "InterimTranscript",
        "InterimTranscript",
    ]


def test_a_set_interim_interval_applies_even_when_an_answer_is_expected(driver):
    driver.endpointer.listening.expectation = AnswerExpectation(kind="number", language="en")
    driver.endpointer.interim_interval_seconds = 0.4
    assert driver.feed_speech(1).event_names.count("InterimTranscript") == 2


def test_a_requests_priority_follows_the_speech(driver):
    endpointer = driver.feed_speech(1).endpointer
    endpointer.force_pause()
    request = endpointer.pending_request
    assert endpointer.get_priority(request) is Priority.FINAL
    driver.feed_speech(0.3)
    assert endpointer.get_priority(request) is Priority.INTERIM
    endpointer.force_pause()
    assert endpointer.get_priority(request) is Priority.OBSOLETE
    endpointer.interim_interval_seconds = 0.4
    assert endpointer.get_priority(request) is Priority.REQUIRED_INTERIM


def test_with_push_to_talk_no_silence_ends_a_turn(driver):
    driver.endpointer.push_to_talk = True
    assert not driver.feed_speech(1).feed_silence(20).end_events
    assert driver.endpointer.finalize_turn()[0].utterance.text == "Good morning."


def test_an_earlier_hesitation_lengthens_the_delay(driver):
    assert not driver.feed_speech(1).feed_silence(0.6).feed_speech(1).feed_silence(0.85).end_events


def test_a_drop_in_rms_pauses_the_turn_while_vad_still_reports_speech(driver):
    assert "Paused" in driver.feed_speech(1).feed_speech(0.1, rms=0.001).event_names


@pytest.mark.parametrize(
    "actions",
    [
        lambda driver, record_loss: (
            driver.feed_speech(0.5),
            record_loss(),
            driver.feed_speech(0.5),
        ),
        lambda driver, record_loss: (
            driver.feed_silence(1),
            record_loss(),
            driver.feed_speech(0.5),
        ),
        lambda driver, record_loss: (driver.feed_speech(0.5).feed_silence(0.2), record_loss()),
        lambda driver, record_loss: (
            driver.feed_speech(0.5).feed_silence(0.8),
            record_loss(),
            driver.feed_speech(0.5),
        ),
    ],
    ids=["inside", "at the start", "in a pause", "before resuming"],
)
def test_audio_loss_garbles_the_utterance(driver, actions):
    actions(driver, driver.endpointer.record_audio_loss)
    utterance = driver.feed_silence(3).end_events[-1].utterance
    assert utterance.garbled
    assert utterance.text == ""


def test_audio_loss_well_before_speech_is_ignored(driver):
    driver.endpointer.record_audio_loss()
    assert (
        driver.feed_silence(1).feed_speech(0.5).feed_silence(1).end_events[0].utterance.text
        == "Good morning."
    )


def test_a_long_turn_keeps_every_word_without_decoding_everything_again(driver):
    for index in range(4):
        driver.text = f"Part {index}."
        driver.feed_speech(13).feed_silence(0.32)
    assert driver.feed_silence(2).end_events[0].utterance.text == "Part 0. Part 1. Part 2. Part 3."
    assert max(len(request.samples) for request in driver.requests) < 15 * 16_000
