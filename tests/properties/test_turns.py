"""Checks the turn state machine against models of the `audio` service and of a client."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from cuecard.messages import speech_events
from cuecard.messages.client_requests import (
    CancelRequested,
    ClientReady,
    PlaybackProgress,
    ReplyRequested,
)
from cuecard.messages.cues import CueAvailable
from cuecard.messages.replies import ReplyCancelled, ReplyPaused, UserFinished, UserSpeaking
from cuecard.messages.scenario_changes import ScenarioSwitched
from cuecard.messages.sessions import VisitEnded
from cuecard_gateway.turns.events import (
    CommitAction,
    RecordAction,
    ReleaseAction,
    SilenceTimeoutEvent,
)
from cuecard_gateway.turns.state_machine import TurnStateMachine
from tests.support.hypothesis_settings import build_seeded_settings

TIMING = speech_events.SpeechTiming(voiced_at=0, pause_seconds=0, transcription_seconds=0)


class TurnModel(RuleBasedStateMachine):
    """Generates valid event sequences, and tracks the state that a client would observe."""

    @initialize(drafts=st.booleans())
    def connect(self, drafts):
        self.machine, self.id_count = TurnStateMachine("s", drafts_enabled=drafts), 0
        self.turn = self.transcript = None  # The `audio` service's state, until the turn is final.
        self.is_speech_active = self.is_turn_stale = False
        # The client's state.
        self.playing_reply, self.is_paused, self.is_user_speaking = None, False, False
        self.uncommitted_texts, self.stale_texts = set(), set()
        self.committed, self.recorded = [], []
        self.send_event(ClientReady, wants_audio=True)

    def generate_id(self, prefix):
        self.id_count += 1
        return f"{prefix}{self.id_count}"

    def send_event(self, event_type, **fields):
        for action in self.machine.handle_event(
            event_type() if event_type is SilenceTimeoutEvent else event_type(session="s", **fields)
        ):
            match action:
                case ReleaseAction(reply):
                    assert self.playing_reply is None, "two replies at once"
                    assert (
                        event_type is ReplyRequested
                        or not self.is_speech_active
                        or self.is_turn_stale
                    )
                    assert not (reply.utterance and reply.utterance.text in self.stale_texts)
                    self.playing_reply, self.is_paused = reply.id, False
                case ReplyCancelled() if action.reply == self.playing_reply:
                    self.playing_reply = None
                case ReplyPaused() if action.reply == self.playing_reply:
                    self.is_paused = action.paused
                case UserSpeaking() | UserFinished():
                    assert self.is_user_speaking == isinstance(action, UserFinished)
                    self.is_user_speaking = not self.is_user_speaking
                    assert not (self.is_user_speaking and self.playing_reply), (
                        "a client would flush it"
                    )
                case CommitAction(reply):
                    self.committed.append(reply)
                    self.uncommitted_texts -= {reply.utterance and reply.utterance.text}
                case RecordAction(reply):
                    self.recorded.append(reply)

    @precondition(lambda self: not self.is_speech_active)
    @rule()
    def start_speech(self):
        self.turn, self.is_speech_active = self.turn or self.generate_id("t"), True
        self.send_event(speech_events.SpeechStarted, turn=self.turn)

    @precondition(lambda self: self.is_speech_active and not self.is_turn_stale)
    @rule()
    def sustain_speech(self):
        self.send_event(speech_events.SpeechSustained, turn=self.turn)

    @precondition(lambda self: self.is_speech_active)
    @rule(has_more=st.booleans(), ends=st.booleans())
    def pause_speech(self, has_more, ends):
        """Pause. A turn's latest transcript includes its earlier ones, so it replaces them."""
        if has_more:
            self.uncommitted_texts -= {self.transcript}
            self.transcript = self.generate_id("words ")
            (self.stale_texts if self.is_turn_stale else self.uncommitted_texts).add(
                self.transcript
            )
        utterance = speech_events.Utterance(text=self.transcript) if self.transcript else None
        if utterance:
            self.send_event(
                speech_events.SpeechPaused, turn=self.turn, utterance=utterance, timing=TIMING
            )
        if ends:
            self.is_speech_active = False
            self.send_event(speech_events.SpeechEnded, turn=self.turn, utterance=utterance)
        elif utterance:
            self.send_event(speech_events.SpeechStarted, turn=self.turn)

    @precondition(lambda self: self.turn and not self.is_speech_active)
    @rule()
    def finalize_turn(self):
        self.send_event(speech_events.SpeechFinalized, turn=self.turn)
        self.turn, self.transcript, self.is_turn_stale = None, None, False

    @rule()
    def type_a_message(self):
        self.uncommitted_texts.add(text := self.generate_id("typed "))
        self.send_event(ReplyRequested, turn=self.generate_id("t"), text=text)

    @precondition(lambda self: self.playing_reply and not self.is_paused)
    @rule(finished=st.booleans())
    def report_playback(self, finished):
        reply, self.playing_reply = self.playing_reply, None if finished else self.playing_reply
        self.send_event(
            PlaybackProgress, reply=reply, text=self.generate_id("heard "), finished=finished
        )

    @precondition(lambda self: self.playing_reply)
    @rule()
    def cancel_reply(self):
        self.send_event(CancelRequested, reply=self.playing_reply)

    @rule(greets=st.booleans())
    def switch_scenario(self, greets):
        self.send_event(ScenarioSwitched, greets=greets)

    @precondition(lambda self: self.is_speech_active and not self.is_turn_stale)
    @rule(greets=st.booleans())
    def end_the_visit_in_mid_speech(self, greets):
        self.stale_texts |= self.uncommitted_texts
        self.uncommitted_texts, self.is_turn_stale = set(), True
        self.send_event(VisitEnded, greets=greets)

    @rule(event_type=st.sampled_from([CueAvailable, SilenceTimeoutEvent]))
    def trigger_agent_turn(self, event_type):
        self.send_event(event_type)

    @invariant()
    def check_no_pending_state_between_turns(self):
        if not self.is_speech_active:
            assert not self.is_user_speaking
            assert not (self.playing_reply and self.is_paused)
        if self.turn is None:
            assert not self.uncommitted_texts, "an utterance was never committed"

    def teardown(self):
        if not hasattr(self, "machine"):
            return
        if self.is_speech_active:
            self.pause_speech(has_more=False, ends=True)
        if self.turn:
            self.finalize_turn()
        for _ in range(2):  # Play the reply, then any status message queued behind it.
            if self.playing_reply:
                self.report_playback(finished=True)
        assert self.machine.is_idle
        assert self.uncommitted_texts == set()
        assert self.recorded == self.committed


TestTurnModel = TurnModel.TestCase
TestTurnModel.settings = build_seeded_settings(100, stateful_step_count=30)


def test_a_switch_does_not_talk_over_a_speaker_who_has_resumed():
    model = TurnModel()
    model.connect(drafts=False)
    model.start_speech()
    model.pause_speech(has_more=True, ends=True)
    model.report_playback(finished=False)
    model.start_speech()
    model.switch_scenario(greets=False)
    model.teardown()
