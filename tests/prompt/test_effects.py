"""Each transition returns the I/O that it requires, and leaves its argument unchanged."""

import pytest

from cuecard.messages.cues import CueAvailable
from cuecard.messages.robot import Proposal
from cuecard.messages.tools import DropToolCall
from cuecard.messages.users import Profile
from cuecard_prompt.conversation import transitions
from cuecard_prompt.conversation.effects import DispatchCall, QueueSummary, SaveProgress
from cuecard_prompt.conversation.state import ScenarioState, UserSnapshot, VisitState
from cuecard_prompt.robot.dialogue import TaskEffect
from tests.support.dialogue import Dialogue, parse_test_scenario

CALL_SCENARIO = "stages:\n- {name: book, call: {tool: book}}\nending: Booked."
PLAN = Proposal(kind="plan", say="I will clean the kitchen.")


def start_next_visit(state):
    run = ScenarioState(scenario=parse_test_scenario(""))
    return transitions.start_visit(state, VisitState(id="v2", last_turn_at=2), run, "run2")


def list_robot_actions(dialogue):
    return [effect.action for effect in dialogue.effects if isinstance(effect, TaskEffect)]


def test_a_call_is_dispatched_by_its_commit_and_dropped_once_its_outcome_is_spoken():
    dialogue = Dialogue(CALL_SCENARIO)
    call = dialogue.state.pending_call
    assert DispatchCall(call) in dialogue.effects
    assert dialogue.finish_call().effects[-1] == CueAvailable(session="s")
    assert DropToolCall(call=call.id) in dialogue.say(None).effects


def test_reconciliation_repeats_only_the_step_that_is_outstanding():
    dialogue = Dialogue(CALL_SCENARIO)
    call = dialogue.state.pending_call
    assert transitions.reconcile_work(dialogue.state).effects == [DispatchCall(call)]
    state = dialogue.finish_call().state
    assert transitions.reconcile_work(state).effects == [CueAvailable(session="s")]
    assert transitions.reconcile_work(dialogue.say(None).state).effects == []


@pytest.mark.parametrize(("status", "is_dropped"), [("signed_in", False), ("unconfirmed", True)])
def test_a_new_visit_drops_a_call_unless_a_verified_user_can_resume_it(status, is_dropped):
    state = Dialogue(CALL_SCENARIO).state
    state.visit.person = UserSnapshot(
        user="ana", generation="g", profile=Profile(), summary="", standing=status
    )
    effects = start_next_visit(state).effects
    assert (DropToolCall(call=state.pending_call.id) in effects) == is_dropped


def test_a_visit_is_saved_before_the_write_that_discards_it():
    state = Dialogue("").say("My name is Ana.").state
    expected = [SaveProgress(state), QueueSummary(None, state.visit.history)]
    assert start_next_visit(state).write_ahead == expected


@pytest.mark.parametrize(
    "build_transition",
    [
        start_next_visit,
        lambda state: transitions.set_variables(state, {"seats": 2}),
        lambda state: transitions.switch_scenario(state, state.scenario, {"seats": 2}, "run2"),
    ],
)
@pytest.mark.parametrize("scenario", [CALL_SCENARIO, "robot: true"])
def test_a_transition_does_not_modify_its_argument(scenario, build_transition):
    state = Dialogue(scenario).say("Clean up.").state
    encoded = state.encode()
    assert build_transition(state).state.encode() != encoded
    assert state.encode() == encoded


def test_a_robot_request_is_planned_started_and_canceled_without_a_tool_call():
    dialogue = Dialogue("robot: true").say("Clean up.")
    assert list_robot_actions(dialogue) == ["plan"]
    assert dialogue.state.pending_call is None
    assert dialogue.state.build_view().waiting
    assert list_robot_actions(dialogue.finish_planning(PLAN).say(None)) == ["start"]
    assert list_robot_actions(dialogue.say("Never mind.")) == ["cancel"]


def test_a_trace_shows_a_plan_as_a_call_and_its_outcome():
    dialogue = Dialogue("robot: true").say("Clean up.").finish_planning(PLAN)
    call, outcome = dialogue.state.robot.build_trace()
    assert call.tool == "cuecard.robot"
    assert call.arguments == {"text": "Clean up."}
    assert outcome.result == PLAN.model_dump(mode="json")
