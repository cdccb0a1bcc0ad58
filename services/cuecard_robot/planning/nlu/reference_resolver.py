"""Resolves the noun phrases of a command to objects and places."""

from dataclasses import dataclass
from itertools import dropwhile, pairwise, takewhile

from cuecard_robot.planning.nlu.entity_linker import (
    ARTICLES,
    FUNCTION_WORDS,
    PUNCTUATION,
    LinkedWord,
    build_word_set,
    get_object_traits,
    stem_word,
)
from cuecard_robot.planning.nlu.negation import (
    GENERIC_NOUNS,
    NEGATION_WORDS,
    UNIVERSAL_QUANTIFIERS,
    exclude_matches,
    split_by_negation,
)
from cuecard_robot.planning.validator import WorldState
from cuecard_robot.world.model import World

NUMBERS = {"two": 2, "both": 2, "couple": 2, "pair": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_PRONOUNS = build_word_set(
    "it them one ones that this those these another replacement refill same more"
)
_NOUN_PHRASE_FILLERS = build_word_set(
    "can cans bag bags bottle bottles pack packet box piece kind type sort different other new "
    "favorite favourite instead first next quickly right soon today either asap robot "
    "kindly immediately"
)
NOUN_PHRASE_WORDS = _PRONOUNS | _NOUN_PHRASE_FILLERS
_PREFERENCE_WORDS = build_word_set("like love prefer favorite favourite crave craving enjoy mood")
_DESTINATION_PREPOSITIONS = build_word_set("to into onto")
_PREPOSITIONS = _DESTINATION_PREPOSITIONS | build_word_set("from off out in inside on at by near")
_PRENOMINAL_WORDS = FUNCTION_WORDS - _PREPOSITIONS - PUNCTUATION | {"out"}
_POSTNOMINAL_WORDS = (
    _PREPOSITIONS
    | NEGATION_WORDS
    | build_word_set("that which with for but like , please or and you would")
)


@dataclass(frozen=True)
class Mention:
    """The possible referents of one noun phrase."""

    candidates: list[str]
    count: int | None = 1
    """None means every candidate."""
    destination: tuple[str, ...] = ()
    """The places that the phrase may name as the destination."""
    unknown_noun: str = ""
    """The requested noun, if the world has no such object."""
    is_anaphoric: bool = False
    is_definite: bool = False
    is_described: bool = True
    """Whether a word of the phrase matches a trait of the candidates."""
    text: str = ""


def split_noun_phrases(words: list[LinkedWord], world: World) -> list[list[LinkedWord]]:
    """Split at conjunctions: "an apple and a drink" is two, "something sweet and cold" one."""
    phrases: list[list[LinkedWord]] = [[]]
    traits = get_object_traits(world).values()
    for index, word in enumerate(words):
        starts_phrase = word.kind == "object" or word.text in ARTICLES | GENERIC_NOUNS | {
            *NUMBERS,
            "one",
        }
        follows_conjunction = index and words[index - 1].text in ("and", ",", "plus")
        phrase_tokens = {previous.text for previous in phrases[-1]}
        matching_traits = [stems for stems in traits if stem_word(word.text) in stems]
        is_another_kind = matching_traits and not any(
            {*map(stem_word, phrase_tokens)} & stems for stems in matching_traits
        )
        starts_phrase |= bool(is_another_kind) and not phrase_tokens & GENERIC_NOUNS
        has_content = phrase_tokens - FUNCTION_WORDS and not phrase_tokens & {"except", "but", "or"}
        if starts_phrase and follows_conjunction and has_content:
            phrases.append([])
        phrases[-1].append(word)
    return phrases


def resolve_mention(
    words: list[LinkedWord],
    context: list[LinkedWord],
    world_state: WorldState,
    *,
    is_placement: bool,
) -> Mention:
    """Resolve one noun phrase.

    With `is_placement`, "on the table" is the destination and not the source.
    """
    traits = get_object_traits(world_state.world)
    source, destination = _extract_places(words, is_placement=is_placement)
    affirmed_words, negated_spans = split_by_negation(_drop_container_nouns(words))
    affirmed_context, negated_context = split_by_negation(context)
    texts = {word.text for word in affirmed_words}
    candidates = [name for word in affirmed_words if word.kind == "object" for name in word.names]
    noun, unknown_noun = _find_head_noun(affirmed_words, traits)
    antecedents = [
        name for word in affirmed_context if word.kind == "object" for name in word.names
    ]
    # "A cold one" and "a fresh can" refer to an object that was named earlier.
    is_substitute = antecedents and texts & {"one", "can", "bag", "bottle"} and "of" not in texts
    if unknown_noun and not is_substitute:
        return Mention([], unknown_noun=unknown_noun)
    is_named = bool(candidates)
    stems = {
        stem_word(word.text)
        for word in affirmed_words
        if not word.kind and word.text not in _NOUN_PHRASE_FILLERS | FUNCTION_WORDS
    }
    is_described = is_named or any(stems & words for words in traits.values())
    is_anaphoric = (
        not is_described and not noun and not texts & (GENERIC_NOUNS | UNIVERSAL_QUANTIFIERS)
    )
    # Any remaining object matches "something that is not an apple".
    is_described |= bool(negated_spans) and stems <= {*map(stem_word, GENERIC_NOUNS)}
    if noun and not is_named:
        candidates = [name for name in traits if noun in traits[name]]
    candidates = [*dict.fromkeys(candidates or traits)]
    for span in negated_spans + ([] if is_named else negated_context):
        candidates = exclude_matches(span, candidates, traits)
    if source:
        at_source = [name for name in candidates if world_state.get_object_place(name) in source]
        candidates = at_source or (candidates if is_named else [])
    candidates = _select_best_matches(stems, candidates, traits)
    numbers = [
        NUMBERS.get(token) or int(token[:3])
        for token in texts
        if token in NUMBERS or token.isdecimal()
    ]
    count = None if texts & UNIVERSAL_QUANTIFIERS else max(numbers, default=1)
    is_clarification_reply = (
        not is_described
        and len([word for word in affirmed_context if word.text not in FUNCTION_WORDS]) == 1
    )
    if count == 1 and (is_anaphoric or noun or is_clarification_reply):
        antecedents = [name for name in antecedents if name in candidates]
        if antecedents and not texts & {"different", "other", "else"}:
            candidates, is_described = [*dict.fromkeys(antecedents)], True
    is_definite = "the" in [word.text for word in words[:2]] and bool(noun)
    if count == 1 and (is_definite or _PREFERENCE_WORDS & {word.text for word in affirmed_context}):
        candidates = _select_best_matches(
            {stem_word(word.text) for word in affirmed_context}, candidates, traits
        )
    text = " ".join(word.text for word in words).removeprefix("me ").removesuffix(" and")
    return Mention(
        candidates, count, destination, "", is_anaphoric, is_definite, is_described, text
    )


def _drop_container_nouns(words: list[LinkedWord]) -> list[LinkedWord]:
    """Drop container nouns: "a cup of water" is water, even in a world that has a cup."""
    pairs = pairwise([*words, LinkedWord("")])
    return [word for word, next_word in pairs if word.kind != "object" or next_word.text != "of"]


def _find_head_noun(words: list[LinkedWord], traits: dict[str, set[str]]) -> tuple[str, str]:
    """Return the stem of the head noun and "", or "" and the text of an unknown noun."""
    remaining_words = dropwhile(lambda word: word.text in _PRENOMINAL_WORDS, words)
    core_words = list(takewhile(lambda word: word.text not in _POSTNOMINAL_WORDS, remaining_words))
    if any(word.text in GENERIC_NOUNS for word in core_words):
        return "", ""
    fillers = (
        FUNCTION_WORDS | _NOUN_PHRASE_FILLERS | _PRONOUNS | UNIVERSAL_QUANTIFIERS | set(NUMBERS)
    )
    nouns = [
        word for word in core_words if word.kind in ("", "object") and word.text not in fillers
    ]
    nouns = [word for word in nouns if not word.text.isdecimal()]
    if not nouns:
        return "", ""
    head = stem_word(nouns[-1].text)
    if nouns[-1].kind or any(head in words for words in traits.values()):
        return head, ""
    return "", " ".join(word.text for word in core_words if word.text not in FUNCTION_WORDS)


def _extract_places(
    words: list[LinkedWord], *, is_placement: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the candidate source places and destination places."""
    place_phrases, preposition = [], ""
    for previous_word, word in pairwise([LinkedWord(""), *words]):
        if word.text in _PREPOSITIONS:
            preposition = word.text
        elif previous_word.kind == "place" and word.text not in ("and", "or"):
            preposition = ""
        if word.kind == "place" and previous_word.kind != "place":
            place_phrases.append((preposition, word.names))
    destination: tuple[str, ...] = ()
    if (
        place_phrases
        and place_phrases[-1][0] not in ("from", "off", "out")
        and (is_placement or place_phrases[-1][0] in _DESTINATION_PREPOSITIONS)
    ):
        destination = place_phrases.pop()[1]
        # A later, more specific name is the reply to a clarification question.
        place_phrases = [
            phrase
            for phrase in place_phrases
            if phrase[0] not in _DESTINATION_PREPOSITIONS and not set(destination) < set(phrase[1])
        ]
    return tuple(name for _, names in place_phrases for name in names), destination


def _select_best_matches(
    stems: set[str], candidates: list[str], traits: dict[str, set[str]]
) -> list[str]:
    max_overlap = max((len(stems & traits[name]) for name in candidates), default=0)
    return [name for name in candidates if len(stems & traits[name]) == max_overlap]
