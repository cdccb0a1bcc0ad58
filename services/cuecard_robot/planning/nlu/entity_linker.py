"""Tokenizes a request, corrects its spelling, and links its words to the world's names."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import SequenceMatcher

from cuecard.language.tokenizer import fold_text
from cuecard_robot.world.model import World

MAX_NAME_TOKENS = 6
PUNCTUATION = frozenset(".,")


def build_word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


ARTICLES = build_word_set("a an the my your our his her their some any this that these those")
FUNCTION_WORDS = (
    ARTICLES
    | PUNCTUATION
    | build_word_set(
        "i me us we you it them to of for with from in on at into onto inside off out up down "
        "over back away and or but is are am be was has have do does can could would will which "
        "not no so as too very really please thanks thank now here there again then also just"
    )
)


_SYNONYMS = {
    "beverage": "drink",
    "beverages": "drinks",
    "caffeinated": "caffeine",
    "decaf": "no caffeine",
    "decaffeinated": "no caffeine",
    "uncaffeinated": "no caffeine",
    "sugar": "sweet",
    "sugary": "sweet",
    "unsweetened": "not sweet",
    "spilt": "spilled",
    "garbage": "trash",
}


@dataclass(frozen=True)
class LinkedWord:
    """One token, or the several tokens of a name in the world."""

    text: str
    kind: str = ""
    """`object`, `place`, `region` or `keep_out` for a name, and otherwise empty."""
    names: tuple[str, ...] = ()
    """The entities that the text refers to, of which an ambiguous alias has several."""


def split_words(text: str) -> list[str]:
    normalized = re.sub(r"\b(can't|cannot)", "can not", fold_text(text))
    normalized = re.sub(r"n't\b|(?<=\bdo)nt\b", " not", normalized).replace("'d ", " would ")
    normalized = re.sub(r"'(s|m|re|ve|ll)\b", "", normalized)
    normalized = re.sub(r"\w+", lambda match: _SYNONYMS.get(match[0], match[0]), normalized)
    return re.findall(r"[^\W_]+|[.,]", re.sub(r"[!?;:]", ".", normalized))


def stem_word(word: str) -> str:
    root = re.sub(r"(?<=\w{3})(ing|ed|ies|es|(?<!s)s)$", "", word)
    return re.sub(r"(?<=\w{3})[ey]$", "", root)


def get_object_traits(world: World) -> dict[str, set[str]]:
    """Return the stems of each object's name, aliases and description."""
    return {
        name: _collect_stems([name, *world_object.also, *world_object.about])
        for name, world_object in world.config.objects.items()
    }


def link_entities(text: str, world: World) -> list[LinkedWord]:
    index, vocabulary = _build_name_index(world), _build_vocabulary(world)
    tokens = [_correct_spelling(token, vocabulary) for token in split_words(text)]
    words: list[LinkedWord] = []
    while tokens:
        for length in range(min(MAX_NAME_TOKENS, len(tokens)), 0, -1):
            if entities := index.get(_build_lookup_key(tokens[:length])):
                kind = entities[0][0]
                names = tuple(
                    dict.fromkeys(name for entity_kind, name in entities if entity_kind == kind)
                )
                words.append(LinkedWord(" ".join(tokens[:length]), kind, names))
                break
        else:
            words.append(LinkedWord(tokens[0]))
        tokens = tokens[length:]
    return words


def _collect_stems(phrases: Iterable[str]) -> set[str]:
    return {
        stem_word(word)
        for phrase in phrases
        for word in split_words(phrase)
        if word not in FUNCTION_WORDS
    }


def _build_lookup_key(tokens: list[str]) -> str:
    """Return a key that is the same for "Red Bulls" and "redbull"."""
    return re.sub(r"(?<=\w{3})e$", "", "".join(tokens).removesuffix("s"))


def _build_name_index(world: World) -> dict[str, list[tuple[str, str]]]:
    config = world.config
    entities = [
        *[("object", name, world_object.also) for name, world_object in config.objects.items()],
        *[("place", name, place.also) for name, place in config.places.items()],
        *[("region", name, []) for name in config.regions],
        *[("keep_out", name, []) for name in config.keep_out],
    ]
    index, last_words = defaultdict(list), defaultdict(list)
    for kind, name, aliases in entities:
        for phrase in (name, *aliases):
            index[_build_lookup_key(split_words(phrase))].append((kind, name))
        if kind == "place":
            last_words[_build_lookup_key(split_words(name)[-1:])].append((kind, name))
    return last_words | index


def _build_vocabulary(world: World) -> list[str]:
    config = world.config
    phrases = [*config.objects, *config.places, *config.regions]
    for world_object in config.objects.values():
        phrases += [*world_object.also, *world_object.about]
    phrases += [word for place in config.places.values() for word in place.also]
    return sorted({word for phrase in phrases for word in split_words(phrase)})


def _correct_spelling(word: str, vocabulary: list[str]) -> str:
    """Correct only typos that rarely form another word: "cake" must not become "coke"."""
    if len(word) < 4 or word in FUNCTION_WORDS or word in vocabulary:
        return word
    for candidate in vocabulary:
        if len(candidate) < 5 or (candidate[0], candidate[-1]) != (word[0], word[-1]):
            continue
        is_anagram = sorted(candidate) == sorted(word)
        is_deletion = any(
            candidate[:index] + candidate[index + 1 :] == word for index in range(len(candidate))
        )
        is_similar = len(candidate) > 6 and SequenceMatcher(None, word, candidate).ratio() >= 0.87
        if is_anagram or is_deletion or is_similar:
            return candidate
    return word
