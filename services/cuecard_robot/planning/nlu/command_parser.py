"""Splits a request into commands, each of which runs from one verb to the next."""

import re
from dataclasses import dataclass

from cuecard_robot.planning.nlu.constraint_parser import find_avoidance_spans
from cuecard_robot.planning.nlu.entity_linker import (
    ARTICLES,
    PUNCTUATION,
    LinkedWord,
    build_word_set,
    split_words,
    stem_word,
)
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import BUILTIN_SKILLS, CLEAN, GO_TO

FETCH = "fetch it"
WANT = "want it"
DISCARD = "discard it"
PUT = "put it"
PICK = "pick it"
MANIPULATION_ACTIONS = (FETCH, WANT, DISCARD, PUT, PICK)
_ACTIONS_BY_VERB = {
    verb: action
    for action, verbs in {
        FETCH: "bring fetch get give hand pass grab find serve",
        WANT: "want need have like love",
        DISCARD: "throw toss discard dispose recycle compost dump trash bin chuck rid",
        PUT: "put place move carry deliver take set leave drop store stash restock return release",
        PICK: "pick grasp hold lift",
        GO_TO: "go come drive visit navigate head park",
        CLEAN: "clean clear vacuum hoover sweep mop",
        "open": "open",
        "close": "close shut",
    }.items()
    for verb in verbs.split()
}
_NON_IMPERATIVE_PREDECESSORS = ARTICLES | build_word_set(
    "i we they he she to is are was be am can could will would should might help helps which "
    "of in on from for with something anything very too so"
)
_REQUEST_PREFIX_PATTERN = re.compile(
    r"\b(how would|(you|like|want|need|able|possible|sure) to|(can|could|may) (i|we))$"
)
_DESIRE_PATTERN = re.compile(r"\b(i|we)( \w+ly| just| do not)? (want|need)$|\bwould (like|love)$")
_NEGATION_PATTERN = re.compile(r"(?<!why do )\b(not|never)( to)?$")
_QUESTION_PATTERN = re.compile(
    r"((hey|hi|so|and|ok|okay|robot|,) )*(wh(at|o|y|en|ere|ich)|how|did|does|should|have you)\b"
    r"(?! (will|can|could|do not|do) you| about|(?<=how) would(?! i\b))(?! would you)"
)
_STATEMENT_PATTERN = re.compile(r"(,|and|but) (the|my) [\w ]+ (is|are|was)$")
_CLAUSE_OPENERS = build_word_set(". because since so if unless when while after before i we")


@dataclass(frozen=True)
class Command:
    """An action and the words that give its arguments."""

    action: str
    """One of `MANIPULATION_ACTIONS`, or a skill name."""
    words: list[LinkedWord]
    """The words after the verb, up to any subordinate clause."""


@dataclass(frozen=True)
class CommandParse:
    """The commands of a request and its remaining words."""

    commands: list[Command]
    context: list[LinkedWord]
    """The words outside every command."""
    has_prohibition: bool = False
    """Whether the request has a negated command, such as "do not clean"."""
    verb_indexes: frozenset[int] = frozenset()
    """The indexes of the words parsed as a command's verb, negated or not."""


def parse_commands(words: list[LinkedWord], world: World) -> CommandParse:
    avoidance_indexes = {index for span in find_avoidance_spans(words) for index in span}
    commands: list[Command] = []
    context: list[LinkedWord] = []
    verb_indexes: set[int] = set()
    current_words, sentence, has_prohibition = context, "", False
    for index, word in enumerate(words):
        if index in avoidance_indexes:
            if word.kind == "object" or current_words is context:
                context.append(word)
            continue
        action = _detect_action(words, index, world)
        if (
            action
            and _QUESTION_PATTERN.match(sentence)
            and not re.search(r"(\.|,|please|you)$", sentence)
        ):
            action = None
        if action:
            verb_indexes.add(index)
        is_exclusion = word.text == "leave" and any(
            later_word.kind == "region" or later_word.text == "alone"
            for later_word in words[index:][:4]
        )
        if action and (is_exclusion or _NEGATION_PATTERN.search(sentence)):
            current_words, has_prohibition = context, has_prohibition or action != WANT
            context += [LinkedWord("."), LinkedWord("not")]
        elif action:
            commands.append(Command(action, current_words := []))
            context.append(LinkedWord("."))
        else:
            is_relative = index and words[index - 1].text in ("that", "something")
            lookahead = " ".join(nearby_word.text for nearby_word in words[index : index + 4])
            if (word.text in _CLAUSE_OPENERS and not is_relative) or _STATEMENT_PATTERN.match(
                lookahead
            ):
                current_words = context
            current_words.append(word)
        sentence = "" if word.text == "." else f"{sentence} {word.text}".strip()
    resolved_commands = [
        _disambiguate_action(command)
        for command in commands
        if not _is_auxiliary_command(command, commands)
    ]
    return CommandParse(resolved_commands, context, has_prohibition, frozenset(verb_indexes))


def is_action_verb(text: str) -> bool:
    return _ACTIONS_BY_VERB.get(text, WANT) != WANT


def is_factual_question(words: list[LinkedWord]) -> bool:
    """Return whether `words` are a single question that requests no action of the robot."""
    tokens = [word.text for word in words]
    return bool(_QUESTION_PATTERN.match(" ".join(tokens))) and not {".", "you"} & {*tokens[:-1]}


def _disambiguate_action(command: Command) -> Command:
    """Correct the action of a verb whose meaning depends on its object, such as "get"."""
    first_word = next(
        (word for word in command.words if word.text not in ARTICLES | {"off", "out"}),
        LinkedWord(""),
    )
    text = " ".join(word.text for word in command.words)
    if command.action == FETCH and first_word.kind == "place":
        return Command(GO_TO, command.words)
    if command.action == PUT and re.search(r"\bin(to)? your (gripper|hand|claw)", text):
        return Command(PICK, command.words)
    if command.action == CLEAN and first_word.kind == "place" and text.startswith(("off", "out")):
        remaining_words = command.words[1:]
        return Command(PUT, [LinkedWord("everything"), LinkedWord("off"), *remaining_words])
    if (
        command.action == CLEAN
        and "off" in text.split()
        and any(word.kind == "object" for word in command.words)
    ):
        return Command(PUT, command.words)
    return command


def _detect_action(words: list[LinkedWord], index: int, world: World) -> str | None:
    word, next_word = words[index], (words[index + 1 :] or [LinkedWord(".")])[0]
    preceding_text = " ".join(nearby_word.text for nearby_word in words[max(index - 4, 0) : index])
    previous, verb = preceding_text.rpartition(" ")[2], word.text
    custom_verbs = {
        split_words(skill.does or name)[0]: name
        for name, skill in world.skills.items()
        if name not in BUILTIN_SKILLS
    }
    verbs = _ACTIONS_BY_VERB | custom_verbs
    if previous == "mind":
        verb = next(
            (
                candidate
                for candidate in verbs
                if stem_word(verb) in (stem_word(candidate), candidate + candidate[-1])
            ),
            verb,
        )
    action = verbs.get(verb)
    if word.kind and next_word.text not in (*ARTICLES, "it", "all"):
        return None
    if verb == "clear" and next_word.text not in (*ARTICLES, "off", "out"):
        return None
    if action == WANT:
        is_request = (
            _REQUEST_PREFIX_PATTERN.search(preceding_text)
            if verb == "have"
            else _DESIRE_PATTERN.search(f"{preceding_text} {verb}")
        )
        return WANT if is_request and next_word.text not in ("to", "you") else None
    if (
        previous in _NON_IMPERATIVE_PREDECESSORS
        and not _REQUEST_PREFIX_PATTERN.search(preceding_text)
        and next_word.text != "me"
    ):
        return None
    if action == PUT and verb in ("move", "return") and next_word.text in ("to", "back", "over"):
        return GO_TO
    return None if re.search(r"\b(can|could|did) not$", preceding_text) else action


def _is_auxiliary_command(command: Command, commands: list[Command]) -> bool:
    """Return whether `command` only introduces the next, as in "go and fetch" or "get rid of"."""
    fillers = PUNCTUATION | {"and", "ahead", "then"}
    return command is not commands[-1] and all(word.text in fillers for word in command.words)
