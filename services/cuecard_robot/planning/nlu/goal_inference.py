"""Infers the goal of a request that has no explicit command, such as "I am thirsty"."""

from itertools import pairwise

from cuecard.language.answer_parser import parse_answer
from cuecard.language.answer_tagger import AnswerExpectation
from cuecard.language.robot_lines import format_robot_line
from cuecard.language.tokenizer import split_sentences
from cuecard.messages.robot import PlanStep
from cuecard_robot.errors import RefusalError
from cuecard_robot.planning.backward_search import Goal
from cuecard_robot.planning.llm_client import PlannerLLM
from cuecard_robot.planning.nlu.entity_linker import (
    ARTICLES,
    LinkedWord,
    get_object_traits,
    split_words,
    stem_word,
)
from cuecard_robot.planning.nlu.goal_prompt import (
    BRING,
    CANNOT,
    DISCARD,
    MOVE,
    TALK,
    ActionSpace,
    generate_goal,
)
from cuecard_robot.planning.nlu.negation import find_allowed_objects
from cuecard_robot.planning.nlu.parsed_request import (
    ClarificationNeededError,
    NoTaskError,
    ParsedRequest,
)
from cuecard_robot.planning.validator import WorldState
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import BUILTIN_SKILLS

_CONFIRMATION = AnswerExpectation(kind="yes_no", language="en")


def build_carry_goal(object_name: str, place: str | None) -> Goal:
    return Goal(
        PlanStep(skill="put_down" if place else "pick", args={"object": object_name}), place
    )


async def infer_goal(request: ParsedRequest, llm: PlannerLLM) -> Goal:
    world, words = request.world, request.words
    action_space = _build_action_space(words, request.world_state)
    goal = await generate_goal(request.text, world.get_choices("object"), action_space, world, llm)
    action = goal["do"]
    if action == TALK:
        raise NoTaskError
    if action == CANNOT:
        raise RefusalError("impossible")
    if action not in (BRING, DISCARD, MOVE):
        return Goal(PlanStep(skill=action, args={key: goal[key] for key in action_space[action]}))
    if unknown_noun := _find_unknown_need(goal.get("need", ""), words, world):
        raise RefusalError("unknown_object", noun=unknown_noun)
    places = {BRING: world.config.person, DISCARD: world.config.trash, MOVE: goal.get("place")}
    return build_carry_goal(
        verify_chosen_object(goal, action_space[action]["object"], request), places[action]
    )


def verify_chosen_object(
    goal: dict[str, str], object_names: list[str], request: ParsedRequest
) -> str:
    """Return an object that matches the LLM's stated need, or ask the user to confirm.

    A small model picks an object even if none fits.
    """
    traits, chosen = get_object_traits(request.world), goal["object"]
    need_stems = {stem_word(word) for word in split_words(goal.get("need", ""))}
    request_stems = set(map(stem_word, split_words(request.text)))
    matching_objects = [
        object_name for object_name in object_names if need_stems & traits[object_name]
    ]
    if chosen in matching_objects or request_stems & traits[chosen] or "need" not in goal:
        return chosen
    if matching_objects:
        return max(matching_objects, key=lambda object_name: len(need_stems & traits[object_name]))
    # A conversation appends each reply to the request.
    last_sentence = "".join(split_sentences(request.text)[-1:])
    reply = parse_answer(last_sentence, _CONFIRMATION).value
    if reply == "yes":
        return chosen
    if reply == "no":
        raise RefusalError("guess_declined")
    raise ClarificationNeededError(format_robot_line("confirm_guess", object=chosen))


def _build_action_space(words: list[LinkedWord], world_state: WorldState) -> ActionSpace:
    """Return the allowed actions.

    Only an object to bring may be inferred: whatever is discarded, moved or cleaned must be named.
    """
    world, mentioned_names = world_state.world, {name for word in words for name in word.names}
    object_names = find_allowed_objects(words, world_state)
    mentioned_objects = [
        object_name for object_name in object_names if object_name in mentioned_names
    ]
    action_space: dict[str, dict[str, list[str]]] = {TALK: {}, CANNOT: {}}
    if world.config.person:
        action_space[BRING] = {"object": object_names}
    if world.config.trash:
        action_space[DISCARD] = {"object": mentioned_objects}
    action_space[MOVE] = {
        "object": mentioned_objects,
        "place": [place for place in world.get_choices("place") if place in mentioned_names],
    }
    for name, skill in world.skills.items():
        action_space[name] = {
            key: [
                choice for choice in world.get_choices(argument_type) if choice in mentioned_names
            ]
            or ([] if name in BUILTIN_SKILLS else world.get_choices(argument_type))
            for key, argument_type in skill.arguments.items()
        }
    return {action: args for action, args in action_space.items() if all(args.values())}


def _find_unknown_need(need: str, words: list[LinkedWord], world: World) -> str | None:
    """Return the needed noun if the world has no such object.

    The LLM may repeat "a banana" as the need, and then pick the nearest object that the schema
    allows.
    """
    need_words = [token for token in split_words(need) if token not in ARTICLES]
    if len(need_words) != 1 or any(
        stem_word(need_words[0]) in stems for stems in get_object_traits(world).values()
    ):
        return None
    noun = LinkedWord(need_words[0])
    has_article = any(word.text in ARTICLES and after == noun for word, after in pairwise(words))
    return noun.text if has_article else None
