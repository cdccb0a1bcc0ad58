"""A request with its cached parse, and the exceptions that end planning early."""

from dataclasses import dataclass
from functools import cached_property

from cuecard.language.robot_lines import format_robot_line
from cuecard_robot.planning.nlu.command_parser import CommandParse, parse_commands
from cuecard_robot.planning.nlu.constraint_parser import find_negated_regions
from cuecard_robot.planning.nlu.entity_linker import LinkedWord, link_entities, split_words
from cuecard_robot.planning.plan_verbalizer import join_names
from cuecard_robot.planning.validator import WorldState
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import ArgumentType

MAX_OFFERED_CHOICES = 8


class NoTaskError(Exception):
    """The request is conversation, and not a task."""


class ClarificationNeededError(Exception):
    """The request is ambiguous. The message is the question to ask the user."""


def build_clarification(question: str, names: list[str]) -> ClarificationNeededError:
    if not 0 < len(names) <= MAX_OFFERED_CHOICES:
        return ClarificationNeededError(format_robot_line("question", question=question))
    choices = join_names(names, as_choices=True)
    return ClarificationNeededError(
        format_robot_line("question_with_choices", question=question, choices=choices)
    )


@dataclass(frozen=True)
class ParsedRequest:
    """A request's text, which is parsed on demand, and the world state."""

    text: str
    world_state: WorldState

    @property
    def world(self) -> World:
        return self.world_state.world

    @cached_property
    def words(self) -> list[LinkedWord]:
        return link_entities(self.text, self.world)

    @cached_property
    def parse(self) -> CommandParse:
        return parse_commands(self.words, self.world)

    def find_names(self, argument_type: ArgumentType, words: list[LinkedWord]) -> list[str]:
        """Return the names of `argument_type` in `words`, except for regions to avoid."""
        choices = self.world.get_choices(argument_type)
        if isinstance(argument_type, list):
            padded_text = f" {' '.join(word.text for word in words)} "
            return [
                choice for choice in choices if f" {' '.join(split_words(choice))} " in padded_text
            ]
        negated_regions = find_negated_regions(self.words) if argument_type == "region" else []
        candidate_lists = (
            [name for name in word.names if name in choices and name not in negated_regions]
            for word in words
        )
        return [
            *dict.fromkeys(
                self.disambiguate_names(names, argument_type) for names in candidate_lists if names
            )
        ]

    def disambiguate_names(self, names: list[str], label: str) -> str:
        """Choose among `names`, or raise `ClarificationNeededError`.

        An unambiguous name elsewhere in the request decides, and may be the reply to an earlier
        clarification.
        """
        unambiguous_names = [word.names[0] for word in self.words if len(word.names) == 1]
        if (
            matches := names
            if len(names) == 1
            else [name for name in unambiguous_names if name in names]
        ):
            return matches[-1]
        raise build_clarification(format_robot_line("which_argument", argument=label), names)
