"""Defines the stored progress of a scenario run."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from cuecard.messages.tools import ToolCall
from cuecard.messages.users import Score


class LastAnswer(BaseModel):
    """The progress before the latest answer, which a correction restores."""

    stage: str | None = None
    """None if the answer is final, because it was graded or a tool has been called since."""
    turns: int = 0
    drawn: list[dict[str, Any]] = []
    stage_score: Score = Score()
    variables: dict[str, Any] = {}
    passed: list[str] = []


class Progress(BaseModel):
    """One user's position, score and variables in one run of a scenario."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    run: str = ""
    """The run's id, which also seeds its random choices."""
    steps: int = 0
    started_at: float | None = None
    updated_at: float = 0
    finished: bool = False
    stopped: bool = False
    """The run ended early, because of a command, a silence timeout or a failure."""
    variables: dict[str, Any] = {}
    """The variables that have been assigned. The rest have the scenario's defaults."""
    score: Score = Score()
    passed: list[str] = []
    """The names of the stages that the run has exited."""

    stage: str | None = None
    stage_score: Score = Score()
    turns: int = 0
    """The number of completed exercises, or of free conversation turns, in this stage."""
    drawn: list[dict[str, Any]] = []
    """The stage's most recent generated exercises. The last is the current one."""
    tries: int = 0
    hints: int = 0
    silences: int = 0
    faults: int = 0
    """The number of consecutive steps that have failed."""
    played: str | None = None
    """The open question, once it has been played. Only answers to it are graded."""
    call: ToolCall | None = None
    """The tool call that the stage is waiting for."""
    last_answer: LastAnswer | None = None
    """Set from the completion of a question until the next is attempted."""
    is_confirming_stop: bool = False
    """The last reply asked whether the user wants to stop."""

    versions: dict[str, int] = {}
    """A version vector: how many changes each visit has made to this run."""
    is_attended: bool = True
    """The user caused the latest change, not a timeout, a tool or an operator."""
    result_id: str | None = None
    """The stored result's id, which differs from `run` once two visits have forked the run."""
    result_revision: int = 0
    """The stored result's revision when this copy was saved with the user."""

    def record_answer(self, *, is_final: bool) -> None:
        self.last_answer = LastAnswer.model_validate({} if is_final else self.model_dump())

    def undo_last_answer(self) -> None:
        assert self.last_answer
        self.reset_stage()
        for name, value in self.last_answer:
            setattr(self, name, value)
        self.last_answer, self.tries, self.hints = None, 0, 0

    def stop_run(self) -> None:
        self.stage, self.call, self.finished, self.stopped = None, None, True, True
        self.last_answer = None

    def reset_stage(self) -> None:
        self.stage_score, self.turns, self.drawn = Score(), 0, []
        self.silences, self.played, self.call = 0, None, None
