"""The default planner: a grammar finds goals, the LLM resolves the rest, and search adds steps."""

import asyncio
import re
from itertools import pairwise

from cuecard.language.robot_lines import format_robot_line
from cuecard.messages.robot import Plan, PlanStep, Proposal
from cuecard_robot.errors import RefusalError
from cuecard_robot.planning.backward_search import Goal, find_steps
from cuecard_robot.planning.llm_client import PlannerLLM
from cuecard_robot.planning.nlu.command_parser import (
    MANIPULATION_ACTIONS,
    WANT,
    Command,
    is_factual_question,
)
from cuecard_robot.planning.nlu.entity_linker import FUNCTION_WORDS, LinkedWord, build_word_set
from cuecard_robot.planning.nlu.goal_inference import infer_goal
from cuecard_robot.planning.nlu.manipulation_goals import ManipulationGoalBuilder
from cuecard_robot.planning.nlu.parsed_request import (
    ClarificationNeededError,
    NoTaskError,
    ParsedRequest,
    build_clarification,
)
from cuecard_robot.planning.nlu.reference_resolver import resolve_mention, split_noun_phrases
from cuecard_robot.planning.validator import WorldState
from cuecard_robot.world.skills import CLEAN, GO_TO, ArgumentType

_PREFERENCE_PATTERN = re.compile(
    r"i (really |do not )?(like|love|enjoy|hate)( (?!you)\w+){1,3}( \.)?"
)
_LIST_WORDS = build_word_set("the my our and , then also first floor too as well whole plus")
_EVERYWHERE_WORDS = build_word_set("all every everywhere whole")


async def plan_with_goals(text: str, world_state: WorldState, llm: PlannerLLM) -> Proposal:
    try:
        goals = await _extract_goals(ParsedRequest(text, world_state), llm)
    except NoTaskError:
        return Proposal(kind="talk")
    except ClarificationNeededError as question:
        return Proposal(kind="question", say=str(question))
    steps = await asyncio.to_thread(find_steps, goals, world_state.facts, world_state.world)
    if not steps:
        raise RefusalError("nothing_to_do")
    return Proposal(kind="plan", plan=Plan(steps=steps))


def reject_unknown_objects(text: str, world_state: WorldState) -> None:
    """Reject a request for an unknown object, which a schema would make the LLM substitute."""
    parse = ParsedRequest(text, world_state).parse
    for command in parse.commands:
        if command.action in MANIPULATION_ACTIONS and command.action != WANT:
            for words in split_noun_phrases(command.words, world_state.world):
                if unknown_noun := resolve_mention(
                    words, parse.context, world_state, is_placement=True
                ).unknown_noun:
                    raise RefusalError("unknown_object", noun=unknown_noun)


async def _extract_goals(request: ParsedRequest, llm: PlannerLLM) -> list[Goal]:
    commands, tokens = request.parse.commands, [word.text for word in request.words]
    if not commands and (
        is_factual_question(request.words)
        or request.parse.has_prohibition
        or _PREFERENCE_PATTERN.fullmatch(" ".join(tokens))
    ):
        raise NoTaskError
    goal_builder = ManipulationGoalBuilder(request, llm)
    goals: list[Goal] = []
    for command in commands:
        if command.action in MANIPULATION_ACTIONS:
            goals = await goal_builder.extend_goals(goals, command)
        else:
            goals += [Goal(step) for step in _build_skill_steps(command, request)]
    return goals or [await infer_goal(request, llm)]


def _build_skill_steps(command: Command, request: ParsedRequest) -> list[PlanStep]:
    """Return the steps for a skill command. An empty list leaves the request to the LLM."""
    if command.action not in request.world.skills:
        if len(request.parse.commands) == 1:
            return []
        raise RefusalError("unknown_skill", skill=command.action)
    argument_types = request.world.skills[command.action].arguments
    choices = {
        key: _resolve_argument(command, key, argument_type, request)
        for key, argument_type in argument_types.items()
    }
    if missing_keys := [key for key, values in choices.items() if not values]:
        is_idiom = not any(word.text in ("the", "to") for word in command.words[:1])
        if is_idiom and (len(request.parse.commands) == 1 or command.action == CLEAN):
            return []
        command_text = " ".join(word.text for word in command.words)
        raise RefusalError("missing_argument", argument=missing_keys[0], words=command_text)
    if len(choices) == 1:
        ((key, values),) = choices.items()
        return [PlanStep(skill=command.action, args={key: value}) for value in values]
    args: dict[str, str] = {}
    for key, values in choices.items():
        args[key] = next((value for value in values if value not in args.values()), values[0])
    return [PlanStep(skill=command.action, args=args)]


def _take_first_region_list(words: list[LinkedWord]) -> list[LinkedWord]:
    """Return `words` up to the end of the first list of regions.

    A later region, as in "and keep the rug dry", is not a target.
    """
    list_words: list[LinkedWord] = []
    for word, next_word in pairwise([*words, LinkedWord(".")]):
        has_region = any(list_word.kind == "region" for list_word in list_words)
        continues_list = next_word.text not in ("is", "are", "was") and (
            word.kind or word.text in _LIST_WORDS
        )
        if has_region and not continues_list:
            break
        list_words.append(word)
    return list_words


def _resolve_argument(
    command: Command, key: str, argument_type: ArgumentType, request: ParsedRequest
) -> list[str]:
    world, tokens = request.world, {word.text for word in command.words}
    if names := request.find_names(
        argument_type,
        _take_first_region_list(command.words) if argument_type == "region" else command.words,
    ):
        return names
    if command.action == GO_TO:
        object_names = request.find_names("object", command.words)
        person = [world.config.person] if tokens & {"here", "me"} else []
        if places := list(
            filter(None, [*person, *map(request.world_state.get_object_place, object_names)])
        ):
            return places
    context_names = request.find_names(argument_type, request.parse.context)
    if tokens & _EVERYWHERE_WORDS and argument_type != "object":
        mentioned = {name for word in request.words for name in word.names}
        return context_names or [
            name for name in world.get_choices(argument_type) if name not in mentioned
        ]
    if not tokens <= FUNCTION_WORDS | {"floor"}:
        return []
    if tokens & {"it", "this", "that"}:
        return (context_names or request.find_names(argument_type, request.words))[-1:]
    if context_names or len(world.get_choices(argument_type)) == 1:
        return (context_names or world.get_choices(argument_type))[-1:]
    question = format_robot_line("which_argument", argument=key)
    raise build_clarification(question, world.get_choices(argument_type))
