"""The state machine of the dialogue about a robot's task.

A request passes through `planning`, `planned`, `read_back` and `started`. Motion starts only after
a fully played read-back.
"""

from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from cuecard.language.stop_commands import has_stop_command
from cuecard.messages.cues import RecordReply, Trigger
from cuecard.messages.robot import Proposal, ReportTask
from cuecard.messages.sessions import HistoryMessage
from cuecard.messages.tools import ToolCall, ToolOutcome
from cuecard_prompt.engine.context import ScenarioContext
from cuecard_prompt.engine.step import ScenarioStep
from cuecard_prompt.robot.request import RobotRequest, is_cancellation

TOOL_NAME = "cuecard.robot"


@dataclass(frozen=True)
class WarmUpEffect:
    """Has the robot's planner prepare for a request."""


@dataclass(frozen=True)
class TaskEffect:
    """Has the robot plan, start or cancel the task of `request`."""

    action: Literal["plan", "start", "cancel"]
    request: RobotRequest


type RobotEffect = WarmUpEffect | TaskEffect


class RobotDialogue(BaseModel):
    """Performs no I/O: each `handle_` method updates the state and returns any effects."""

    request: RobotRequest | None = None
    """The request that has not started yet."""
    active: RobotRequest | None = None
    """The request that has started."""
    status_message: str = ""
    """The robot's report on `active` that has not been spoken yet."""

    @property
    def is_waiting(self) -> bool:
        return self.request is not None and self.request.phase in ("planning", "planned")

    def request_pending_plan(self) -> list[RobotEffect]:
        request = self.request
        return [TaskEffect("plan", request)] if request and request.phase == "planning" else []

    def handle_plan(self, task: str, proposal: Proposal | None, error: str) -> bool:
        """Store the planner's response, and return whether it was still awaited."""
        if not ((request := self.request) and request.task == task and request.phase == "planning"):
            return False
        self.request = replace(request, phase="planned", proposal=proposal, planning_error=error)
        return True

    def handle_report(self, report: ReportTask) -> bool:
        """Store a status message in place of any unspoken one. Return whether the state changed."""
        if (active := self.active) is None or active.task != report.task:
            return False
        self.active = None if report.is_last else active
        # A later visitor hears only the confirmation of their own cancellation.
        if active.request or (active.phase == "withdrawn" and report.is_last):
            self.status_message = report.news
            return True
        return report.is_last

    def handle_step_start(
        self, step: ScenarioStep, trigger: Trigger, history: list[HistoryMessage]
    ) -> list[HistoryMessage]:
        """Add the status message and the proposal to the reply, and return the history to use."""
        reply, request = step.reply, self.request
        if self.status_message:
            reply.add_text(reply.filter_text(self.status_message))
            self.status_message = ""
        if request is None or request.phase != "planned":
            return history
        if trigger.utterance and trigger.utterance.text:  # More words may change the plan.
            self.discard_plan()
            return history
        self.request = None
        if (proposal := request.proposal) is None:
            step.say_line("failed")
        elif proposal.kind == "talk":
            reply.request_free_reply()
            # Drop the waiting line, so that the LLM responds to the user and not to itself.
            return history[:-1] if history and history[-1].role == "assistant" else history
        else:
            reply.add_text(reply.filter_text(proposal.say))
            self.request = request.apply_proposal(proposal, trigger.at)
        return history

    def handle_step_end(
        self,
        step: ScenarioStep,
        trigger: Trigger,
        context: ScenarioContext,
        *,
        version: int,
        is_first_step: bool,
    ) -> list[RobotEffect]:
        """In free conversation, route the utterance to the robot before the LLM may answer it."""
        if not context.scenario.robot:
            return []
        effects: list[RobotEffect] = [WarmUpEffect()] if is_first_step else []
        text = trigger.utterance.text if trigger.utterance else ""
        if not text or not step.reply.is_free_reply or step.progress.call:
            return effects
        step.reply.cancel_free_reply()
        if is_cancellation(text, context.language) and (self.request or self.active):
            self.request = None
            if self.active:  # The line is spoken once the robot has stopped.
                return effects + self._withdraw_task(self.active)
            step.say_line("called_off")
            return effects
        if not has_stop_command(text):
            step.say_line("waiting")
            text = self.request.merge_text(text, trigger.at) if self.request else text
        self.request = RobotRequest(task=f"{trigger.turn}_{version}", request=text, at=trigger.at)
        return effects

    def handle_commit(self, reply_id: str) -> None:
        if (request := self.request) and request.phase == "read_back" and not request.reply:
            self.request = replace(request, reply=reply_id)

    def handle_playback(self, playback: RecordReply) -> list[RobotEffect]:
        """Start a request if its read-back was played in full, and withdraw it if not."""
        request, active = self.request, self.active
        if request and request.reply == playback.reply and request.was_read_back_played(playback):
            self.request, self.active = None, replace(request, phase="started")
            return [TaskEffect("start", request)]
        # A client may report the interruption only after playback has finished.
        if active and active.reply == playback.reply and not active.was_read_back_played(playback):
            return self._withdraw_task(active)
        return []

    def handle_scenario_switch(self) -> None:
        self.request = None

    def discard_plan(self) -> None:
        if self.request and self.is_waiting:
            self.request = replace(self.request, phase="discarded", proposal=None)

    def copy_for_next_visit(self) -> RobotDialogue:
        """Keep only the active task, which the next visitor can cancel but not read."""
        active = self.active and replace(self.active, request="", read_back="", reply=None)
        return RobotDialogue(active=active)

    def build_call(self) -> ToolCall | None:
        """Return an awaited request as a tool call, as traces and scenario tests show it."""
        if not ((request := self.request) and self.is_waiting):
            return None
        arguments = {"text": request.request}
        return ToolCall(id=request.task, tool=TOOL_NAME, arguments=arguments, made_at=request.at)

    def build_trace(self) -> tuple[ToolCall | None, ToolOutcome] | None:
        """Return the call and the outcome of a plan that has not been spoken yet."""
        if (request := self.request) is None or request.phase != "planned":
            return None
        call = self.build_call()
        if request.proposal is None:
            return call, ToolOutcome(status="failed", error=request.planning_error)
        return call, ToolOutcome(status="done", result=request.proposal.model_dump(mode="json"))

    def _withdraw_task(self, active: RobotRequest) -> list[RobotEffect]:
        self.active = replace(active, phase="withdrawn")
        return [TaskEffect("cancel", active)]
