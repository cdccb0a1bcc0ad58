"""Derives each instruction's initial state, and the end states of its reference plans.

Every object starts on the shelf, unless a reference plan picks it up elsewhere or the instruction
says where it is "from" or "off". An object that a reference plan moves twice is duplicated.
"""

import csv
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from loadtests.benchmarks.saycan.world import DEFAULT_PLACE, OBJECT_DESCRIPTIONS, PERSON_PLACE

HAND = "hand"
_CHIPS = {name for name in OBJECT_DESCRIPTIONS if "chips" in name}
_FRUIT = {"apple", "orange", "banana"}
_CLEAR_SODAS = {"7up", "sprite", "lime soda", "grapefruit soda"}
_SODAS = _CLEAR_SODAS | {"coke", "pepsi"}
_DRINKS = _SODAS | {"water", "tea", "redbull"}
_VALID_OBJECTS = {
    (11, 12): {"coke", "pepsi", "redbull", "tea"},
    (13, 18): _CLEAR_SODAS,
    (14,): {*OBJECT_DESCRIPTIONS} - {"apple"},
    (15, 29): _FRUIT - {"apple"},
    (16, 30): _SODAS - {"coke"},
    (17,): _DRINKS - {"water", "coke"},
    (28,): _DRINKS | _FRUIT | _CHIPS | {"energy bar"},
    (31,): _DRINKS,
    (41, 64): _FRUIT,
    (42, 46, 65, 69): _CHIPS,
    (43, 66): _FRUIT | _SODAS | _CHIPS,
}
"""Model-labeled valid objects by instruction number. A reference plan names only one of them."""


@dataclass(frozen=True)
class EndState:
    """The final place of each moved object, and the places that the robot visited."""

    moved: dict[str, str]
    visited: list[str]
    """This is compared only if no object was moved."""


@dataclass(frozen=True)
class Case:
    """One instruction, with its initial object places and acceptable end states."""

    number: int
    text: str
    initial_places: dict[str, str]
    end_states: list[EndState]

    @property
    def alternative_objects(self) -> set[str]:
        """The valid objects that no reference plan uses."""
        used = {name for end_state in self.end_states for name in end_state.moved}
        return (
            next(
                (objects for numbers, objects in _VALID_OBJECTS.items() if self.number in numbers),
                set(),
            )
            - used
        )


def read_cases(path: Path) -> list[Case]:
    references = defaultdict(list)
    with path.open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            references[row["INPUT"]].append(row["OUTPUT"])
    cases = []
    for number, (text, plans) in enumerate(references.items(), 1):
        initial_places = dict.fromkeys(OBJECT_DESCRIPTIONS, DEFAULT_PLACE)
        source = re.search(r"\b(?:from|off) the (?:close )?(table|counter|drawer)", text)
        end_states = [
            _simulate_plan(plan, source[1] if source else DEFAULT_PLACE, initial_places)
            for plan in plans
        ]
        cases.append(Case(number, text, initial_places, end_states))
    return cases


def _simulate_plan(plan: str, source: str, initial_places: dict[str, str]) -> EndState:
    """Return the end state of `plan`, and record each object's start in `initial_places`."""
    moved: dict[str, str] = {}
    visited, place, gripped_object = [], source, ""
    for step in re.findall(r"\d+\. ([^,.]+)", plan):
        if step.startswith("go to"):
            visited.append(place := step.split()[-1])
        elif step.startswith("bring"):
            place = PERSON_PLACE
        elif step.startswith("find"):
            place = source
        elif step.startswith("pick up"):
            gripped_object = kind = _parse_object_name(step)
            if moved.get(gripped_object, place) != place:
                gripped_object = f"{kind} {sum(name.startswith(kind) for name in moved) + 1}"
            if gripped_object not in moved:
                initial_places[gripped_object] = place
            moved[gripped_object] = HAND
        elif step.startswith("put down"):
            moved[gripped_object] = place
    return EndState(moved, visited)


def _parse_object_name(step: str) -> str:
    return (
        "multigrain chips"
        if "bag of chips" in step
        else next(name for name in OBJECT_DESCRIPTIONS if name in step)
    )
