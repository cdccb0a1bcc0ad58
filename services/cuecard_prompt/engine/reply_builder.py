"""Collects one turn's reply: scripted lines around at most one LLM-generated segment."""

from dataclasses import dataclass, field
from random import Random

from cuecard.language.guardrails import Guard
from cuecard.schema.base import ensure_list
from cuecard.schema.scenario import ImprovisedLine, Line
from cuecard_prompt.engine.templates.evaluator import Scope, render_template


@dataclass(frozen=True)
class LLMDirective:
    """A request for an LLM-generated segment, with the text to speak if generation fails."""

    instruction: str
    """The instruction for the LLM, or "" if it only replies to the user."""
    fallback_text: str
    max_sentences: int | None = None


@dataclass
class ReplyBuilder:
    """Accumulates the scripted lines before and after a reply's `LLMDirective`."""

    random: Random
    guard: Guard
    """The guard also applies to scripted lines, since a template can insert any text."""
    blocked_text: str = ""
    opening_lines: list[str] = field(default_factory=list)
    directive: LLMDirective | None = None
    closing_lines: list[str] = field(default_factory=list)
    is_free_reply: bool = False

    def add_line(self, line: Line | None, scope: Scope, default_line: Line | None = None) -> None:
        if not isinstance(line, ImprovisedLine):
            self.add_text(self.render_line(line, scope))
            return
        opening = self.render_line(line.say, scope)
        self.add_text(opening)
        if line.otherwise is not None:
            fallback_text = self.render_line(line.otherwise, scope)
        else:
            fallback_text = "" if opening else self.render_line(default_line, scope)
        instruction = render_template(line.improvise, scope)
        if self.is_free_reply or not instruction:
            self.add_text(fallback_text)
            return
        if previous := self.directive:  # The later directive wins, since it advances the scenario.
            self.opening_lines += filter(None, (previous.fallback_text, *self.closing_lines))
            self.closing_lines = []
        self.directive = LLMDirective(instruction, fallback_text, line.max_sentences)

    def request_free_reply(self, instruction: str = "") -> None:
        """Have the LLM reply to the user, unless a line has already set a directive."""
        if not self.directive:
            self.directive, self.is_free_reply = LLMDirective(instruction, self.blocked_text), True

    def cancel_free_reply(self) -> None:
        self.opening_lines, self.closing_lines = self.opening_lines + self.closing_lines, []
        self.directive, self.is_free_reply = None, False

    def add_text(self, text: str) -> None:
        if text:
            (self.closing_lines if self.directive else self.opening_lines).append(text)

    def render_line(self, line: Line | None, scope: Scope) -> str:
        variants = ensure_list(line.otherwise if isinstance(line, ImprovisedLine) else line)
        return (
            self.filter_text(render_template(self.random.choice(variants), scope))
            if variants
            else ""
        )

    def filter_text(self, text: str) -> str:
        return self.blocked_text if self.guard.find_violation(text) else text
