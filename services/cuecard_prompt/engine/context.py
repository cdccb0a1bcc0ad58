"""Defines the immutable inputs of a scenario run and its template scope."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from cuecard.language.guardrails import Guard
from cuecard.language.locale import get_locale
from cuecard.schema.scenario import ImprovisedLine, Line, Rule, Scenario, Stage
from cuecard_prompt.engine.progress import Progress

BUILTIN_VARIABLES = (
    *("user", "score", "stage", "tries", "answer", "choices"),
    *("said", "given", "result", "yes", "no"),
)
QUESTION_INSTRUCTION = "Answer that in one or two short sentences."


@dataclass(frozen=True)
class ScenarioContext:
    """The scenario, language, guard and user that stay constant during a step."""

    scenario: Scenario
    language: str
    guard: Guard
    """The constraints on all output, combined from the agent, the user and the scenario."""
    user: dict[str, str]
    visit: str = ""
    device: str = ""
    rules: Sequence[Rule] = ()
    """The scenario's `whenever` rules, and then the agent's."""

    def build_scope(self, progress: Progress) -> dict[str, Any]:
        return {
            "device": self.device,  # First, since a scenario may have a variable of this name.
            **{stage.save: "" for stage in self.scenario.stages if stage.save},
            **self.scenario.variables,
            **progress.variables,
            **(progress.drawn[-1] if progress.drawn else {}),
            **dict.fromkeys(("said", "given", "result", "answer", "choices"), ""),
            "yes": "yes",
            "no": "no",
            "user": self.user,
            "score": progress.score.model_dump(),
            "stage": {**progress.stage_score.model_dump(), "turns": progress.turns},
            "tries": progress.tries,
        }

    def get_line(self, name: str, stage: Stage | None = None) -> Line | None:
        """Return the line `name` from `stage`, else from the scenario, else from the locale."""
        for lines in (stage and stage.lines, self.scenario.lines):
            if (line := getattr(lines, name, None)) is not None:
                return line  # type: ignore[no-any-return]
        if name == "question":
            return self._get_default_question_line(stage)
        return self.get_default_line(name)

    def get_default_line(self, name: str) -> list[str]:
        return get_locale(self.language).lines.get(name, [])

    def _get_default_question_line(self, stage: Stage | None) -> Line | None:
        """Return the author's `off_topic` line, or else have the LLM reply in an English lesson.

        Elsewhere the LLM would invent facts about the business, or write nonsense.
        """
        off_topic_line = self.get_line("off_topic", stage)
        default_line = self.get_default_line("off_topic")
        is_english_lesson = stage and stage.is_graded and self.language == "en"
        if off_topic_line is not default_line or not is_english_lesson:
            return off_topic_line
        return ImprovisedLine(improvise=QUESTION_INSTRUCTION, otherwise=default_line)
