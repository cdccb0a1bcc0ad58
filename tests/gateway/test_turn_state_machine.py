"""The actions that `TurnStateMachine` emits for each sequence of events."""

import random

import pytest

from cuecard.messages.client_requests import (
    CancelRequested,
    ClientReady,
    PlaybackProgress,
    ReplyRequested,
)
from cuecard.messages.cues import CueAvailable
from cuecard.messages.scenario_changes import ScenarioSwitched
from cuecard.messages.sessions import VisitEnded
from cuecard.messages.speech_events import (
    AudioWorkerStarted,
    SpeechEnded,
    SpeechFinalized,
    SpeechPaused,
    SpeechStarted,
    SpeechSustained,
    SpeechTiming,
    Utterance,
)
from cuecard_gateway.turns.events import (
    AbortAction,
    CommitAction,
    CommitRejectedEvent,
    EmptyCueEvent,
    PrepareAction,
    RecordAction,
    ReleaseAction,
    SilenceTimeoutEvent,
)
from cuecard_gateway.turns.state_machine import TurnStateMachine

TIMING = SpeechTiming(voiced_at=0, pause_seconds=0, transcription_seconds=0)


class StateMachineDriver:
    """Each method sends one event, and returns the names of the resulting actions."""

    def __init__(self, drafts_enabled=True):
        self.machine = TurnStateMachine("s", drafts_enabled=drafts_enabled)
        self.actions = []
        self.reply = None

    def send_event(self, event):
        actions = self.machine.handle_event(event)
        self.actions += actions
        self.reply = next(
            (action.reply for action in actions if isinstance(action, PrepareAction)), self.reply
        )
        return " ".join(type(action).__name__.removesuffix("Action") for action in actions)

    def start_speech(self, turn_id="a"):
        return self.send_event(SpeechStarted(session="s", turn=turn_id))

    def sustain_speech(self, turn_id="a"):
        return self.send_event(SpeechSustained(session="s", turn=turn_id))

    def pause_speech(self, turn_id="a", text="Hi"):
        utterance = Utterance(text=text)
        return self.send_event(
            SpeechPaused(session="s", turn=turn_id, utterance=utterance, timing=TIMING)
        )

    def end_speech(self, turn_id="a", text="Hi"):
        utterance = Utterance(text=text) if text else None
        return self.send_event(SpeechEnded(session="s", turn=turn_id, utterance=utterance))

    def finalize_speech(self, turn_id="a"):
        return self.send_event(SpeechFinalized(session="s", turn=turn_id))

    def submit_text(self, turn_id="typed"):
        return self.send_event(ReplyRequested(session="s", turn=turn_id, text="Hi"))

    def report_playback(self, text="One", finished=False):
        return self.send_event(
            PlaybackProgress(session="s", reply=self.reply.id, text=text, finished=finished)
        )

    def cancel_reply(self):
        return self.send_event(CancelRequested(session="s", reply=self.reply.id))

    def switch_scenario(self, greets=True):
        return self.send_event(ScenarioSwitched(session="s", greets=greets))


@pytest.fixture
def driver():
    return StateMachineDriver()


@pytest.fixture
def playing(driver):
    driver.submit_text()
    driver.report_playback()
    return driver


def test_a_reply_is_drafted_released_committed_and_recorded(driver):
    assert driver.start_speech() == "UserSpeaking"
    assert driver.pause_speech() == "Prepare"
    assert driver.end_speech() == "UserFinished Release"
    assert driver.finalize_speech() == "Commit"
    assert driver.report_playback(finished=True) == "Record"
    assert driver.machine.is_idle


def test_without_drafts_generation_starts_when_speech_ends():
    driver = StateMachineDriver(drafts_enabled=False)
    driver.start_speech()
    assert driver.pause_speech() == ""
    assert driver.end_speech() == "Prepare UserFinished Release"


def test_resuming_aborts_a_draft_without_notifying_the_client(driver):
    driver.start_speech()
    driver.pause_speech()
    assert driver.start_speech() == "Abort"


def test_resuming_after_the_release_merges_and_commits_only_the_whole(driver):
    driver.start_speech()
    driver.pause_speech(text="Forty")
    driver.end_speech(text="Forty")
    driver.report_playback()
    assert driver.start_speech() == "ReplyPaused"
    assert driver.pause_speech(text="Forty three") == "Abort ReplyCancelled UserSpeaking Prepare"
    driver.end_speech(text="Forty three")
    driver.finalize_speech()
    committed = [
        action.reply.utterance.text for action in driver.actions if isinstance(action, CommitAction)
    ]
    assert committed == ["Forty three"]


def test_echo_of_the_replys_first_words_only_pauses_it(driver):
    driver.start_speech()
    driver.pause_speech()
    driver.end_speech()
    driver.report_playback()
    assert driver.start_speech() == "ReplyPaused"
    assert driver.pause_speech() == ""
    assert driver.end_speech() == "ReplyPaused"
    assert driver.finalize_speech() == "Commit"


def test_resuming_before_playback_aborts_the_reply_immediately(driver):
    driver.start_speech()
    driver.pause_speech()
    driver.end_speech()
    assert driver.start_speech() == "Abort ReplyCancelled UserSpeaking"


def test_a_reply_that_ends_before_the_commit_is_recorded_after_it(driver):
    driver.start_speech()
    driver.pause_speech()
    driver.end_speech()
    assert driver.report_playback(finished=True) == ""
    assert driver.finalize_speech() == "Commit Record"


def test_a_barge_in_pauses_the_reply_and_then_aborts_it(playing):
    assert playing.start_speech() == "ReplyPaused"
    assert playing.sustain_speech() == "Abort ReplyCancelled Record UserSpeaking"


def test_one_word_is_enough_to_interrupt(playing):
    playing.start_speech()
    assert playing.pause_speech(text="Stop") == "Abort ReplyCancelled Record UserSpeaking Prepare"


def test_a_cough_only_pauses_the_reply(playing):
    playing.start_speech()
    assert playing.end_speech(text=None) == "ReplyPaused"
    assert not playing.reply.is_paused


def test_sustained_noise_never_cancels_an_unplayed_reply(driver):
    driver.submit_text()
    driver.start_speech()
    assert driver.sustain_speech() == ""
    assert driver.end_speech(text=None) == "ReplyPaused"


def test_a_new_audio_worker_resumes_a_paused_reply(playing):
    playing.start_speech()
    assert playing.send_event(AudioWorkerStarted(session="s")) == "ReplyPaused"
    assert not playing.reply.is_paused


def test_a_new_audio_worker_commits_an_unfinalized_turn(driver):
    driver.start_speech()
    driver.pause_speech()
    driver.end_speech()
    assert driver.send_event(AudioWorkerStarted(session="s")) == "Commit"


def test_a_late_playback_report_is_recorded_once(playing):
    playing.cancel_reply()
    assert playing.report_playback("One two") == "Record"
    assert playing.report_playback("One two") == ""


def test_a_switch_restarts_a_draft(driver):
    driver.start_speech()
    driver.pause_speech()
    old_reply = driver.reply
    assert driver.switch_scenario() == "Abort Prepare"
    assert driver.reply.turn_id == old_reply.turn_id
    assert driver.reply.utterance == old_reply.utterance


def test_a_switch_restarts_an_unplayed_reply(driver):
    driver.submit_text()
    assert (
        driver.switch_scenario(greets=False) == "Abort ReplyCancelled Record Prepare Release Commit"
    )
    assert driver.reply.utterance.text == "Hi"


def test_a_switch_aborts_a_playing_reply_only_to_greet(playing):
    assert playing.switch_scenario(greets=False) == ""
    assert (
        playing.switch_scenario(greets=True) == "Abort ReplyCancelled Record Prepare Release Commit"
    )


@pytest.mark.parametrize("transcript", ["Hi", None])
def test_a_switch_during_speech_is_deferred_and_starts_one_reply(driver, transcript):
    driver.start_speech()
    assert driver.switch_scenario() == ""
    assert driver.end_speech(text=transcript).count("Prepare") == 1


def test_a_rejected_commit_keeps_the_utterance(playing):
    rejected_reply = playing.reply
    playing.switch_scenario()
    playing.send_event(CommitRejectedEvent(rejected_reply))
    assert playing.reply.utterance == rejected_reply.utterance


def test_an_available_cue_waits_until_the_session_is_idle(playing):
    assert (
        playing.send_event(CueAvailable(session="s"))
        == playing.send_event(SilenceTimeoutEvent())
        == ""
    )
    assert playing.report_playback(finished=True) == "Record Prepare Release Commit"


def test_an_utterance_from_an_ended_visit_is_never_cued_again(driver):
    driver.start_speech()
    driver.pause_speech()
    old_reply = driver.reply
    assert driver.send_event(VisitEnded(session="s", greets=False)) == "Abort UserFinished"
    assert driver.pause_speech() == ""
    assert driver.end_speech() == ""
    assert driver.send_event(CommitRejectedEvent(old_reply, is_same_visit=False)) == ""


@pytest.mark.parametrize("seed", range(200))
def test_random_events_keep_one_current_reply_with_its_actions_in_order(seed):
    rng = random.Random(seed)
    driver = StateMachineDriver(drafts_enabled=rng.random() < 0.8)
    driver.send_event(ClientReady(session="s", wants_audio=True))
    operations = [
        *(
            lambda operation=operation: operation(rng.choice("ab"))
            for operation in (driver.start_speech, driver.sustain_speech)
        ),
        lambda: driver.pause_speech(rng.choice("ab"), rng.choice("xy")),
        lambda: driver.end_speech(rng.choice("ab"), rng.choice(["x", "y", None])),
        lambda: driver.finalize_speech(rng.choice("ab")),
        lambda: driver.report_playback(rng.choice("xy"), finished=rng.random() < 0.3),
        lambda: driver.switch_scenario(greets=rng.random() < 0.5),
        lambda: driver.send_event(rng.choice([EmptyCueEvent, CommitRejectedEvent])(driver.reply)),
        lambda: driver.send_event(AudioWorkerStarted(session="s")),
        lambda: driver.send_event(CueAvailable(session="s")),
        lambda: driver.send_event(VisitEnded(session="s", greets=rng.random() < 0.5)),
        lambda: driver.send_event(SilenceTimeoutEvent()),
        driver.submit_text,
        driver.cancel_reply,
    ]
    for _ in range(150):
        rng.choice(operations)()
    driver.end_speech("z")
    driver.finalize_speech("z")
    for _ in range(2):  # Finish the reply, and then any cue that was waiting for it.
        if not driver.machine.is_idle:
            driver.report_playback(finished=True)
    assert driver.machine.is_idle

    allowed_predecessors = {
        ReleaseAction: {PrepareAction},
        CommitAction: {ReleaseAction},
        AbortAction: {PrepareAction, ReleaseAction, CommitAction},
        RecordAction: {CommitAction, AbortAction, RecordAction},
    }
    action_history, current_reply = {}, None
    for action in driver.actions:
        action_type = type(action)
        if action_type is PrepareAction:
            current_reply, action_history[action.reply] = action.reply, [PrepareAction]
        elif action_type in allowed_predecessors:
            assert action_history[action.reply][-1] in allowed_predecessors[action_type]
            assert (
                CommitAction in action_history[action.reply]
                if action_type is RecordAction
                else action.reply is current_reply
            )
            action_history[action.reply].append(action_type)
