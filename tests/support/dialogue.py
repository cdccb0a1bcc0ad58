"""Runs a conversation through `prompt`'s pure transitions, with no bus, store or clock."""

from functools import cache

from cuecard.ids import generate_id
from cuecard.messages.cues import CommitTurn, RecordReply, Trigger
from cuecard.messages.speech_events import Utterance
from cuecard.messages.tools import ReportToolOutcome, ToolOutcome
from cuecard.schema.scenario import Scenario
from cuecard.schema.yaml_loader import parse_yaml
from cuecard.settings import Settings
from cuecard_cli.commands.scenario.script_runner import render_spoken_text
from cuecard_prompt.conversation import transitions
from cuecard_prompt.conversation.state import Conversation, ScenarioState, SessionState, VisitState
from cuecard_prompt.robot.client import record_plan
from cuecard_prompt.scenarios.directory_source import load_bundled_agent
from cuecard_prompt.scenarios.validation import validate_scenario
from cuecard_prompt.turns import commit, cue_builder
from cuecard_prompt.understanding.interpretation import UtteranceInterpreter

SETTINGS = Settings.model_construct()


@cache
def load_interpreter():
    return UtteranceInterpreter(Settings())


def parse_test_scenario(text):
    data = f"name: trial\ninstructions: Be plain.\n{text}".encode()
    return parse_yaml(data, Scenario, lambda scenario: validate_scenario(scenario, SETTINGS))


class Dialogue:
    """A conversation that exposes the cue, verdict and reply of its latest turn."""

    def __init__(self, scenario, variables=None, *, agent=None, run="run", opening=None):
        scenario = parse_test_scenario(scenario) if isinstance(scenario, str) else scenario
        agent = agent.merge_with_defaults(load_bundled_agent()) if agent else load_bundled_agent()
        self.state = Conversation(
            session=SessionState(id="s", agent=agent),
            visit=VisitState(id="v", last_turn_at=0),
            run=ScenarioState(scenario=scenario),
        )
        self.effects = []
        self.apply(transitions.switch_scenario, scenario, variables or {}, run)
        self.say(None, heard=opening)

    @property
    def progress(self):
        return self.state.progress

    @property
    def prompt(self):
        return [message.content for message in self.cue.messages]

    def say(self, text, *, model="", heard=None, turn=None, garbled=False, tools=(), **trigger):
        """Run one turn. `model` is the LLM's output; `heard` is the played text if interrupted."""
        utterance = None if text is None else Utterance(text=text, garbled=garbled)
        trigger = Trigger(turn=turn or generate_id("t"), utterance=utterance, **{"at": 1} | trigger)
        self.interpretation = load_interpreter().interpret_turn(self.state, trigger)
        result = cue_builder.compute_turn(self.state, trigger, self.interpretation, SETTINGS, tools)
        self.cue, self.verdict, self.fault = result.cue, result.verdict, result.error_message
        self.intent, self.reply = result.intent, render_spoken_text(result.cue, model)
        ids = {"session": "s", "epoch": 1, "reply": generate_id("r")}
        self.turn = CommitTurn(**ids, trigger=trigger, visit="v", version=self.state.version)
        self.effects = []
        self.apply(commit.commit_turn, result, self.turn, SETTINGS)
        return self.hear(self.reply if heard is None else heard, cut_off=heard is not None)

    def hear(self, text, *, cut_off=True, epoch=1, reply=None):
        """Record `text` as the played text of `reply`, by default the latest one."""
        ids = {"session": "s", "epoch": epoch, "reply": reply or self.turn.reply}
        self.apply(commit.record_reply, RecordReply(**ids, text=text, cut_off=cut_off), SETTINGS)
        # Round-trip through JSON, as the store does.
        self.state = Conversation.model_validate_json(self.state.model_dump_json())
        return self

    def finish_call(self, status="done", result=None, *, call_id=None):
        """Record the outcome of `call_id`, by default of the pending call."""
        outcome = ToolOutcome(status=status, result=result)
        call_id = call_id or self.state.pending_call.id
        report = ReportToolOutcome(session="s", call=call_id, outcome=outcome)
        return self.apply(transitions.record_outcome, report)

    def finish_planning(self, proposal):
        return self.apply(record_plan, self.state.robot.request.task, proposal)

    def apply(self, build_transition, *arguments, **options):
        """Apply a transition, and append its effects to those since the last turn began."""
        transition = build_transition(self.state, *arguments, **options)
        self.state = transition.state
        self.effects += transition.effects
        return self
