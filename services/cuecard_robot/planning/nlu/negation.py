"""Finds the scope of negations, as in "not an apple" and "I dislike spicy food"."""

from cuecard_robot.planning.nlu.entity_linker import (
    ARTICLES,
    PUNCTUATION,
    LinkedWord,
    build_word_set,
    get_object_traits,
    stem_word,
)
from cuecard_robot.planning.validator import WorldState

UNIVERSAL_QUANTIFIERS = build_word_set("all every everything each")
GENERIC_NOUNS = build_word_set(
    "something anything everything thing things item items stuff object objects whatever help hand"
)
NEGATION_WORDS = build_word_set(
    "not no non never without except hate dislike allergic avoid nothing besides"
)
_NON_NEGATING_SUCCESSORS = build_word_set("more have find reach see know mind care get you sure")


def find_allowed_objects(words: list[LinkedWord], world_state: WorldState) -> list[str]:
    """Return every object that `words` do not exclude."""
    traits = get_object_traits(world_state.world)
    candidates = list(traits)
    for span in split_by_negation(words)[1]:
        candidates = exclude_matches(span, candidates, traits)
    return candidates


def split_by_negation(words: list[LinkedWord]) -> tuple[list[LinkedWord], list[list[LinkedWord]]]:
    """Return the affirmed words, and each span of negated words."""
    affirmed_words: list[LinkedWord] = []
    negated_spans: list[list[LinkedWord]] = []
    current_words = affirmed_words
    for index, word in enumerate(words):
        next_token = (words[index + 1 :] or [LinkedWord(".")])[0].text
        bigram = f"{word.text} {next_token}"
        is_negation = (
            word.text in NEGATION_WORDS
            and next_token not in _NON_NEGATING_SUCCESSORS
            and bigram != "nothing to"
        )
        is_negation |= bigram in ("other than", "instead of", "rather than", "apart from")
        is_negation |= (
            word.text == "but"
            and any(
                earlier_word.text in UNIVERSAL_QUANTIFIERS | GENERIC_NOUNS
                for earlier_word in words[:index]
            )
            and (next_token in ARTICLES)
        )
        if next_token == "free":
            negated_spans.append([word])
        elif is_negation or (
            current_words is not affirmed_words
            and word.text in ("or", "nor", "and")
            and next_token != "i"
        ):
            negated_spans.append(current_words := [])
        elif word.text in PUNCTUATION | {"but", "i", "you"}:
            current_words = affirmed_words
            affirmed_words.append(word)
        else:
            current_words.append(word)
    return affirmed_words, negated_spans


def exclude_matches(
    span: list[LinkedWord], candidates: list[str], traits: dict[str, set[str]]
) -> list[str]:
    if mentioned_names := {name for word in span if word.kind == "object" for name in word.names}:
        return [name for name in candidates if name not in mentioned_names]
    stems = {stem_word(word.text) for word in span} & set[str]().union(*traits.values())
    return [name for name in candidates if not stems or not stems <= traits[name]]
