"""Parses the regions to avoid and the coverage pattern, which are never left to the LLM."""

import re
from difflib import get_close_matches
from itertools import takewhile

from cuecard.messages.robot import CoveragePatternKind, Plan
from cuecard_robot.errors import RefusalError
from cuecard_robot.planning.nlu.entity_linker import (
    ARTICLES,
    FUNCTION_WORDS,
    PUNCTUATION,
    LinkedWord,
    get_object_traits,
    link_entities,
    stem_word,
)
from cuecard_robot.planning.plan_verbalizer import join_names
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import CLEAN

_MOTION_VERBS = r"(go|going|drive|driving|roll|run|cross|crossing|enter|entering|step|walk)"
_MOTION_PREPOSITIONS = r"(on|onto|over|in|into|near|through|across)"
_AVOIDANCE_PATTERN = re.compile(
    r"\b((stay|keep|steer)\w* (well )?(off?( of)?|out of|away from|clear of)|avoid(ing)?"
    rf"|(not|never|without|no) (to )?{_MOTION_VERBS}( {_MOTION_PREPOSITIONS})?|(go|drive) around)$"
)
_NEGATION_PATTERN = re.compile(
    r"\b(not|never|no|without|except\w*|exclud\w+|skip\w*|spar\w+|leav\w+|around|off|minus|mind"
    r"|careful|watch|ignor\w+|apart from|other than|instead of|but( for)?( the)?$)\b"
)
_CLAUSE_BOUNDARY_PATTERN = re.compile(
    r".*(\.|\b(but|then|just|instead(?! of))\b(?! (for )?the$|$))"
)
PATTERN_REGEXES: dict[CoveragePatternKind, str] = {
    "spiral": r"\bspiral",
    "squares": r"\bsquares?\b",
    "walls-first": r"\b(walls?|edges?)\W+first|\b(along|with|follow\w*) the (walls?|edges?)",
    "lawnmower": r"\blawn\W?mow|\brows\b|\bback and forth\b|\bzig\W?zag|\bstripes\b",
}


def find_avoidance_spans(words: list[LinkedWord]) -> list[range]:
    """Return the index range of each phrase like "stay off the ...", with its list of names."""
    spans: list[range] = []
    for end in range(1, len(words)):
        match = _AVOIDANCE_PATTERN.search(" ".join(word.text for word in words[:end]))
        if not match:
            continue
        span_end = end
        while True:
            while span_end < len(words) - 1 and words[span_end].text in ARTICLES:
                span_end += 1
            span_end += 1 + _count_adjectives(words[span_end:])
            conjunction_count = next(
                (
                    offset
                    for offset, candidate in enumerate(words[span_end:])
                    if not _is_conjunction(candidate)
                ),
                0,
            )
            if not conjunction_count or not (
                words[span_end + conjunction_count].text in ARTICLES
                or words[span_end + conjunction_count].kind
            ):
                break
            span_end += conjunction_count
        start = end - len(match[0].split())
        spans = [span for span in spans if span.start != start] + [range(start, span_end)]
    return spans


def find_negated_regions(words: list[LinkedWord]) -> list[str]:
    """Return the regions that follow a word like "not" or "except" in their clause."""
    region_names: list[str] = []
    avoidance_indexes = {index for span in find_avoidance_spans(words) for index in span}
    texts = ["." if index in avoidance_indexes else word.text for index, word in enumerate(words)]
    for index, word in enumerate(words):
        if word.kind == "region":
            preceding_text = " ".join(texts[:index])
            clause = re.sub(
                r".*, (?!the$|$|(and|or) )", "", _CLAUSE_BOUNDARY_PATTERN.sub("", preceding_text)
            )
            clause = re.sub(
                r".*(\band|\byou mind|why do not you) (?=clean|vacuum|mop|sweep)", "", clause
            )
            if index in avoidance_indexes or _NEGATION_PATTERN.search(clause):
                region_names += word.names
    return region_names


def apply_constraints(plan: Plan, text: str, world: World) -> Plan:
    """Return `plan` with the avoided regions and the coverage pattern that `text` specifies."""
    words = link_entities(text, world)
    avoid = list(plan.avoid)
    for span in find_avoidance_spans(words):
        antecedent = [word for word in words[: span.start] if word.kind == "region"][-1:]
        is_anaphoric = antecedent and words[span[-1]].text in ("it", "there")
        avoid += _resolve_avoided_regions(
            antecedent if is_anaphoric else words[span.start : span.stop], world
        )
    avoid += find_negated_regions(words)
    cleaned_regions = {step.args.get("region") for step in plan.steps if step.skill == CLEAN}
    if not cleaned_regions:
        return Plan(steps=plan.steps, avoid=[*dict.fromkeys(avoid)])
    # Whatever the wording, it is safer to avoid a region that is named but not cleaned.
    for index, word in enumerate(words):
        is_locative = {"in", "from"} & {
            previous.text for previous in words[max(index - 2, 0) : index]
        }
        if word.kind == "region" and not is_locative:
            avoid += [name for name in word.names if name not in cleaned_regions]
    requested_patterns = (
        name for name, regex in PATTERN_REGEXES.items() if re.search(regex, text, re.IGNORECASE)
    )
    return Plan(
        steps=plan.steps,
        avoid=[*dict.fromkeys(avoid)],
        pattern=next(requested_patterns, plan.pattern),
    )


def _count_adjectives(words: list[LinkedWord]) -> int:
    """Return the number of adjectives before a region, such as 2 in "big red rug"."""
    adjectives = [*takewhile(lambda word: not word.kind and word.text not in FUNCTION_WORDS, words)]
    noun = words[len(adjectives) :][:1]
    return len(adjectives) if noun and noun[0].kind == "region" else 0


def _is_conjunction(word: LinkedWord) -> bool:
    return word.text in ("and", "or", "nor", ",")


def _resolve_avoided_regions(words: list[LinkedWord], world: World) -> list[str]:
    regions = world.get_choices("region")
    trait_stems = set[str]().union(*get_object_traits(world).values())
    region_names = []
    for word, next_word in zip(words, [*words[1:], LinkedWord(",")], strict=True):
        if _is_conjunction(word) or not _is_conjunction(next_word) or word.text in PUNCTUATION:
            continue
        if matches := [name for name in word.names if name in regions] or get_close_matches(
            word.text, regions, 1, 0.66
        ):
            region_names += matches
        elif word.kind not in ("keep_out", "object") and stem_word(word.text) not in trait_stems:
            if not regions:
                raise RefusalError("unknown_region", word=word.text)
            choices = join_names(regions[:10])
            raise RefusalError("unknown_region_with_choices", word=word.text, regions=choices)
    return region_names
