"""Builds pick-and-place goals from the commands that move objects."""

from itertools import pairwise
from typing import NoReturn

from cuecard.language.robot_lines import format_robot_line
from cuecard_robot.errors import RefusalError
from cuecard_robot.planning.backward_search import Goal
from cuecard_robot.planning.llm_client import PlannerLLM
from cuecard_robot.planning.nlu import goal_prompt
from cuecard_robot.planning.nlu.command_parser import DISCARD, PICK, PUT, WANT, Command
from cuecard_robot.planning.nlu.entity_linker import FUNCTION_WORDS
from cuecard_robot.planning.nlu.goal_inference import build_carry_goal, verify_chosen_object
from cuecard_robot.planning.nlu.goal_prompt import BRING, CANNOT, TALK, ActionSpace, generate_goal
from cuecard_robot.planning.nlu.parsed_request import (
    NoTaskError,
    ParsedRequest,
    build_clarification,
)
from cuecard_robot.planning.nlu.reference_resolver import (
    Mention,
    resolve_mention,
    split_noun_phrases,
)
from cuecard_robot.world.skills import GO_TO, get_robot_place


class ManipulationGoalBuilder:
    """Resolves the objects and destinations of one request's commands, in order."""

    def __init__(self, request: ParsedRequest, llm: PlannerLLM) -> None:
        self._request, self._llm = request, llm
        self._world_state, self._world = request.world_state, request.world
        self._antecedents: list[str] = []
        """The objects that a pronoun such as "it" refers to."""
        self._provisional_goals: list[Goal] = []
        """These goals have no explicit destination, which a later "put it ..." may supply."""

    async def extend_goals(self, goals: list[Goal], command: Command) -> list[Goal]:
        context = self._request.parse.context
        names_trash = any(self._world.config.trash in word.names for word in command.words)
        is_placement = command.action == PUT or (command.action == DISCARD and names_trash)
        noun_phrases = split_noun_phrases(command.words, self._world)
        mentions = [
            resolve_mention(words, context, self._world_state, is_placement=is_placement)
            for words in noun_phrases
        ]
        resolved_objects: list[str] = []
        for index, mention in enumerate(mentions):
            is_vague = mention.unknown_noun or not mention.is_described
            if command.action == WANT and is_vague and len(mentions) == 1:
                continue  # "I need a rest" is not a command.
            if mention.unknown_noun:
                await self._reject_unknown_noun(mention.unknown_noun)
            assigned_objects = [
                goal.step.args.get("object", "")
                for goal in goals
                if goal not in self._provisional_goals
            ]
            object_names = await self._select_objects(
                mention,
                command,
                resolved_objects + assigned_objects,
                is_only_mention=len(noun_phrases) == 1,
            )
            destinations = next(
                (later.destination for later in mentions[index:] if later.destination),
                (),
            )
            place = (
                self._request.disambiguate_names([*destinations], "place")
                if destinations
                else self._infer_destination(command, object_names, goals)
            )
            replaced_goals = [
                goal for goal in self._provisional_goals if goal.step.args["object"] in object_names
            ]
            new_goals = [build_carry_goal(object_name, place) for object_name in object_names]
            goals = [goal for goal in goals if goal not in replaced_goals] + new_goals
            self._provisional_goals += (
                [] if destinations or command.action == DISCARD else new_goals
            )
            resolved_objects += object_names
        self._antecedents = resolved_objects
        return goals

    async def _select_objects(
        self,
        mention: Mention,
        command: Command,
        assigned_objects: list[str],
        *,
        is_only_mention: bool,
    ) -> list[str]:
        held_object, parse = self._world_state.held_object, self._request.parse
        if mention.is_anaphoric and self._antecedents:
            return self._antecedents
        if mention.is_anaphoric and held_object and not mention.is_described:
            return [held_object]
        candidates = [
            name
            for name in mention.candidates
            if name not in assigned_objects or len(mention.candidates) == 1
        ]
        if not candidates:
            raise RefusalError("no_match")
        if len(candidates) < (mention.count or 0):
            raise RefusalError("too_few_matches", count=len(candidates))
        if mention.count is None or len(candidates) == mention.count:
            return candidates
        has_context = any(word.text not in FUNCTION_WORDS | {"how"} for word in parse.context)
        if mention.count == 1 and not has_context and (mention.is_definite or mention.is_anaphoric):
            raise build_clarification(format_robot_line("which_object"), candidates)
        # A wrong guess would discard the wrong object.
        if command.action == DISCARD and not mention.is_described:
            raise build_clarification(format_robot_line("what_to_discard"), candidates)
        text = self._request.text
        if len(parse.commands) > 1 or not is_only_mention:
            text += f" (Now only: {mention.text})"
        chosen: list[str] = []
        for _ in range(mention.count):
            remaining = [name for name in candidates if name not in chosen]
            chosen.append(
                await self._choose_with_llm(
                    text, remaining, command, is_guess=not mention.is_described
                )
            )
        return chosen

    async def _choose_with_llm(
        self, text: str, object_names: list[str], command: Command, *, is_guess: bool
    ) -> str:
        verb = goal_prompt.DISCARD if command.action == DISCARD else BRING
        action_space: ActionSpace = {verb: {"object": object_names}} | (
            {CANNOT: {}, TALK: {}} if is_guess else {}
        )
        goal = await generate_goal(text, object_names, action_space, self._world, self._llm)
        if goal["do"] == TALK:
            raise NoTaskError
        if goal["do"] == CANNOT:
            raise RefusalError("no_suitable_object")
        return (
            verify_chosen_object(goal, object_names, self._request) if is_guess else goal["object"]
        )

    async def _reject_unknown_noun(self, unknown_noun: str) -> NoReturn:
        """Ask the LLM if this is conversation ("a hint") or an impossible task ("a banana")."""
        action_space: ActionSpace = {TALK: {}, CANNOT: {}, BRING: {}}
        object_names = self._world.get_choices("object")
        goal = await generate_goal(
            self._request.text, object_names, action_space, self._world, self._llm
        )
        raise (
            NoTaskError if goal["do"] == TALK else RefusalError("unknown_object", noun=unknown_noun)
        )

    def _infer_destination(
        self, command: Command, object_names: list[str], goals: list[Goal]
    ) -> str | None:
        """Return the destination that `command` implies, or None to keep holding the object."""
        config, tokens = self._world.config, {word.text for word in command.words}
        previous_steps = [goal.step for goal in goals[-1:] if goal.step.skill in ("open", GO_TO)]
        names_a_place = tokens & {"to", "on", "in", "into", "onto"} and not tokens & {"it", "there"}
        if command.action == DISCARD:
            place = config.trash
        elif command.action not in (PUT, PICK) or tokens & {"me", "us", "here"}:
            bigrams = pairwise(word.text for word in command.words)
            place = None if ("to", "the") in bigrams else config.person
        elif command.action == PICK or (tokens & {"out", "from"} and not names_a_place):
            return None
        elif previous_steps and not names_a_place:
            (place,) = previous_steps[0].args.values()
        elif object_names == [self._world_state.held_object] and not names_a_place:
            place = get_robot_place(self._world_state.facts)
        else:
            place = None
        context_places = (
            [] if place else self._request.find_names("place", self._request.parse.context)
        )
        if place := place or next(reversed(context_places), None):
            return place
        raise build_clarification(
            format_robot_line("where_to_put", object=object_names[0]),
            self._world.get_choices("place"),
        )
