"""Defines the state that `prompt` stores for each session, in sections by lifetime."""

from copy import copy
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal

from pydantic import BaseModel

from cuecard.bus import LogPosition
from cuecard.messages.sessions import HistoryMessage, LessonProgress, SessionView
from cuecard.messages.tools import ToolCall, ToolOutcome
from cuecard.messages.users import IdentityStatus, Profile
from cuecard.schema.scenario import Scenario
from cuecard.settings import Settings
from cuecard.store import Record
from cuecard_prompt.conversation.migrations import migrate_format_1
from cuecard_prompt.engine.context import ScenarioContext
from cuecard_prompt.engine.progress import Progress
from cuecard_prompt.engine.rules import RuleCall
from cuecard_prompt.robot.dialogue import RobotDialogue
from cuecard_prompt.robot.request import RobotRequest
from cuecard_prompt.scenarios.agent_config import Agent
from cuecard_prompt.skills.calls import SkillCall


class UserSnapshot(BaseModel):
    """A visit's copy of its user's record."""

    user: str
    generation: str
    """Changes when the user is deleted, so a late write cannot reach a new user with that id."""
    profile: Profile
    profile_version: int = 0
    summary: str
    standing: IdentityStatus = "signed_in"

    @property
    def is_verified(self) -> bool:
        """Whether the identity is certain. Until it is, memory is neither read nor written."""
        return self.standing in ("signed_in", "confirmed")

    def copy_with_status(self, status: IdentityStatus) -> UserSnapshot:
        snapshot = copy(self)
        snapshot.standing = status
        return snapshot


@dataclass(frozen=True)
class AskedQuestion:
    """The question that ended the last reply."""

    wording: str
    identity: str
    """The first wording, which identifies the question whichever wording was spoken."""
    marked: bool
    """Whether the question has a correct answer."""


@dataclass(frozen=True)
class TurnCheckpoint:
    """The state before a turn. A turn that is cued again restarts here, so it counts once."""

    turn: str
    progress: Progress
    call: ToolCall | None
    robot_request: RobotRequest | None
    rule_call: RuleCall | None = None
    skill_call: SkillCall | None = None


@dataclass(frozen=True)
class SessionScenario:
    """The session's scenario, saved while a user's personal scenario is active."""

    scenario: Scenario
    inline: bool


class SessionState(BaseModel):
    """The state that lasts until the session closes."""

    id: str
    device: str | None = None
    group: str | None = None
    robot: str | None = None
    opened_by: str | None = None
    is_preview: bool = False
    """An operator is previewing a scenario, so the session raises no alerts."""
    opened_position: LogPosition | None = None
    """The log position of the last scenario change published before the session opened."""
    applied_position: LogPosition | None = None
    """The log position of the last scenario change that was applied."""
    agent: Agent = Agent()
    """The agent and the scenario are copies, so every replica commits the step that was drafted."""
    library_revision: int = 0
    """The registry revision from which the agent and the scenario were copied."""
    scene: list[str] = []
    camera: Literal["empty", "occupied", "lost"] = "empty"
    """The value is `lost` if someone was in view when the frames stopped."""


class VisitState(BaseModel):
    """The state that lasts until the next visitor."""

    id: str
    last_turn_at: float
    person: UserSnapshot | None = None
    awaits_visitor: bool = False
    """The last visit ended automatically, so there is nobody to greet yet."""
    suspended_runs: dict[str, Progress] = {}
    """Unfinished progress in other scenarios, by scenario name."""
    withheld_runs: dict[str, Progress] = {}
    """The user's unfinished progress, unavailable until they confirm their identity."""
    history: list[HistoryMessage] = []
    replies: list[str] = []
    """The ids of the replies that have a stored trace."""
    last_reply: str | None = None


class ScenarioState(BaseModel):
    """The state of one run of a scenario, which lasts until the next switch."""

    scenario: Scenario
    inline: bool = False
    shared: SessionScenario | None = None
    progress: Progress = Progress()
    resumed: bool = False
    greeted: bool = False
    greeting_reply: str | None = None
    """The id of the reply with the greeting. If none of it is played, the greeting is repeated."""
    checkpoint: TurnCheckpoint | None = None
    asked: AskedQuestion | None = None


class ToolState(BaseModel):
    """The tool offer, call and outcome of the current run."""

    offered: list[str] = []
    """The names of the tools that the last cue offered to the LLM."""
    call: ToolCall | None = None
    """The tool call of the LLM, a rule or a skill. A stage's call is in `Progress.call`."""
    rule_call: RuleCall | None = None
    """The rule that made `call`, if one did."""
    skill_call: SkillCall | None = None
    """The last call of a skill, which is pending only while it is `call`."""
    outcomes: dict[str, ToolOutcome] = {}
    """The latest tool outcome, keyed by call id."""


def speaks_first(scenario: Scenario) -> bool:
    """Return whether `scenario` starts without waiting for the user to speak."""
    leading_stages = takewhile(
        lambda stage: stage.say or stage.has_question or not stage.until, scenario.stages
    )
    return bool(
        scenario.greeting
        or any(stage.say or stage.has_question or stage.call for stage in leading_stages)
    )


class Conversation(Record):
    """The stored state of one session. A transition assigns to a copy, never to its argument."""

    kind = "conversation"
    format = 2
    migrations = {1: migrate_format_1}

    version: int = 0
    """Increments on every change that could alter a cue. A cue from an earlier version is stale."""
    epoch: int = 0
    """The lease epoch of the newest `gateway` worker that has written this record."""
    session: SessionState
    visit: VisitState
    run: ScenarioState
    tools: ToolState = ToolState()
    robot: RobotDialogue = RobotDialogue()

    def copy_for_update(self) -> Conversation:
        """Copy the sections and the progress. Their values are shared: replace, never mutate."""
        state = copy(self)
        state.session, state.visit, state.run = copy(self.session), copy(self.visit), copy(self.run)
        state.tools, state.robot = copy(self.tools), copy(self.robot)
        state.run.progress = copy(self.progress)
        return state

    def copy_with_new_version(self) -> Conversation:
        """Return a copy to update whose `version` makes earlier cues stale."""
        state = self.copy_for_update()
        state.version += 1
        return state

    @property
    def scenario(self) -> Scenario:
        return self.run.scenario

    @property
    def progress(self) -> Progress:
        return self.run.progress

    @property
    def person(self) -> UserSnapshot | None:
        return self.visit.person

    @property
    def user(self) -> str | None:
        return self.person.user if self.person else None

    @property
    def signed_in_user(self) -> str | None:
        return self.user if self.person and self.person.standing == "signed_in" else None

    @property
    def default_user(self) -> str | None:
        """The user after a visit ends automatically. Only the session's opener stays signed in."""
        return self.signed_in_user if self.signed_in_user == self.session.opened_by else None

    @property
    def session_scenario(self) -> SessionScenario:
        return self.run.shared or SessionScenario(self.scenario, self.run.inline)

    @property
    def is_resumable(self) -> bool:
        return bool(self.progress.stage and self.scenario.resume and not self.run.inline)

    @property
    def pending_call(self) -> ToolCall | None:
        return self.progress.call or self.tools.call

    @property
    def pending_outcome(self) -> ToolOutcome | None:
        """The outcome of `pending_call`, until a turn consumes it."""
        return self.tools.outcomes.get(self.pending_call.id) if self.pending_call else None

    @property
    def is_waiting(self) -> bool:
        """Whether background work has a result, present or future, that no turn has consumed."""
        return self.pending_call is not None or self.robot.is_waiting

    @property
    def lesson(self) -> LessonProgress:
        progress, stage_names = self.progress, [stage.name for stage in self.scenario.stages]
        return LessonProgress(
            stages=stage_names,
            stage=progress.stage,
            finished=progress.finished,
            stopped=progress.stopped,
            score=progress.score,
        )

    def build_context(self, settings: Settings) -> ScenarioContext:
        profile = self.person.profile if self.person else None
        if profile and not (profile.name or self.signed_in_user):
            profile = profile.model_copy(update={"name": self.user})
        # A tool may treat `user.id` as authorization, which face recognition must not grant.
        context = self.session.agent.build_context(
            self.scenario, settings, self.signed_in_user, profile
        )
        return replace(context, visit=self.visit.id, device=self.session.device or "")

    def build_view(self) -> SessionView:
        scenario, run = self.scenario, self.run
        has_opening = run.resumed or speaks_first(scenario)
        return SessionView(
            session=self.session.id,
            visit=self.visit.id,
            user=self.user,
            name=self.person.profile.name if self.person else None,
            scenario=scenario.name,
            robot=self.session.robot,
            takes_tasks=scenario.robot,
            standing=(identity_status := self.person.standing if self.person else None),
            greets=identity_status == "seen" or (has_opening and not run.greeted),
            waiting=self.is_waiting,
            **dict(self.lesson),
            variables=scenario.variables | run.progress.variables,
            history=self.visit.history,
        )
