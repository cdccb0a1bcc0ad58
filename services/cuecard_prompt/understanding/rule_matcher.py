"""Matches an utterance with the `examples` of `whenever` rules."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cachedmethod

from cuecard.language.locale import get_locale
from cuecard.language.phrase_matcher import contains_exact_phrase
from cuecard.language.tokenizer import split_words
from cuecard.schema.scenario import Rule
from cuecard_prompt.engine.context import ScenarioContext
from cuecard_prompt.engine.intents import RuleMatch
from cuecard_prompt.understanding.embedder import Vectors
from cuecard_prompt.understanding.intent_model import STANCE_HEAD, IntentModel
from cuecard_prompt.understanding.safety_classifier import normalize_rows

MAX_CACHED_EXAMPLE_COUNT = 10_000
FEW_RULES_COUNT = 2
MANY_RULES_COUNT = 12
EFFECT_THRESHOLD_INCREMENT = 0.02
SINGLE_EXAMPLE_PENALTY = 0.1
"""Subtracted from the cosine to one example, which is weaker evidence than that to their mean."""
TIE_MARGIN = 0.02
MIN_VERBATIM_COSINE = 0.9
MIN_PARAPHRASE_WORD_COUNT = 3
MAX_INDIRECT_MARGIN = 0
"""The most by which a negation or a mention may outscore a direct request."""
MAX_INDIRECT_MARGIN_WITH_EFFECT = -0.15
MIN_CONFUSABLE_CENTROID_COSINE = 0.74
MIN_CONFUSABLE_EXAMPLE_COSINE = 0.8


class _EmbeddedText(NamedTuple):
    text: str
    vector: Vectors
    negation_margin: float
    """The stance head's output for a negation, minus that for a direct request."""
    mention_margin: float


@dataclass(frozen=True)
class _EmbeddedExamples:
    examples: list[_EmbeddedText]
    centroid: Vectors

    def find_nearest(self, vector: Vectors) -> tuple[float, _EmbeddedText]:
        cosines = [float(example.vector @ vector) for example in self.examples]
        return max(cosines), self.examples[int(np.argmax(cosines))]

    def compute_score(self, vector: Vectors) -> float:
        cosine, _ = self.find_nearest(vector)
        return round(max(float(self.centroid @ vector), cosine - SINGLE_EXAMPLE_PENALTY), 3)


class RuleMatcher:
    """Finds the rules that an utterance asks for. Any thread may call it."""

    def __init__(self, model: IntentModel) -> None:
        self._model = model
        self._cache: LRUCache[tuple[str, ...], _EmbeddedExamples] = LRUCache(
            MAX_CACHED_EXAMPLE_COUNT, lambda embedded: len(embedded.examples)
        )
        self._cache_condition = threading.Condition()

    def prepare_rules(self, rules: Sequence[Rule]) -> None:
        """Embed the examples of `rules` that are not cached, which takes about 3 ms for each."""
        for texts in _iterate_example_sets(rules):
            self._embed_examples(texts)

    def is_prepared(self, rules: Sequence[Rule]) -> bool:
        with self._cache_condition:
            return all(texts in self._cache for texts in _iterate_example_sets(rules))

    def match_rules(self, text: str, context: ScenarioContext) -> tuple[RuleMatch, ...]:
        """Return the best match for `text` and any ties, or else those for its positive clauses."""
        if not any(rule.examples for rule in context.rules):
            return ()
        utterance = self._embed_text(text)
        if matches := self._match_utterance(utterance, context):
            return matches
        clauses = [
            " ".join(word.text for word in words)
            for _, words in groupby(split_words(text), lambda word: word.clause)
        ]
        positive_clauses = [clause for clause in clauses if not _has_negation(clause, context)]
        if len(positive_clauses) in (0, len(clauses)):
            return ()
        may_retract = utterance.negation_margin > MAX_INDIRECT_MARGIN_WITH_EFFECT
        if may_retract and _has_negation(clauses[-1], context):
            return ()
        return self._match_utterance(self._embed_text(", ".join(positive_clauses)), context)

    def find_confusable_rules(self, rules: Sequence[Rule]) -> Iterator[tuple[int, int]]:
        """Yield the indexes of each two rules that would compete for the same utterances."""
        embedded_rules = [
            (index, self._embed_examples(tuple(rule.examples)))
            for index, rule in enumerate(rules)
            if rule.examples
        ]
        for (first_index, first), (second_index, second) in combinations(embedded_rules, 2):
            if first.centroid @ second.centroid >= MIN_CONFUSABLE_CENTROID_COSINE or any(
                second.find_nearest(example.vector)[0] >= MIN_CONFUSABLE_EXAMPLE_COSINE
                for example in first.examples
            ):
                yield first_index, second_index

    def _match_utterance(
        self, utterance: _EmbeddedText, context: ScenarioContext
    ) -> tuple[RuleMatch, ...]:
        scores = {
            index: self._embed_examples(tuple(rule.examples)).compute_score(utterance.vector)
            for index, rule in enumerate(context.rules)
            if rule.examples
        }
        thresholds = self._model.calibration.rules
        threshold = np.interp(
            len(scores),
            (FEW_RULES_COUNT, MANY_RULES_COUNT),
            (thresholds.few_rules, thresholds.many_rules),
        )
        min_score, matches = max(scores.values()) - TIE_MARGIN, []
        # On a tie, a rule of the scenario overrides one of the agent.
        scenario_rule_count = len(context.scenario.whenever)
        for index in sorted(scores, key=lambda key: (key >= scenario_rule_count, -scores[key])):
            rule, score = context.rules[index], scores[index]
            if score < max(min_score, threshold + EFFECT_THRESHOLD_INCREMENT * rule.has_effect):
                continue
            cosine, example = self._embed_examples(tuple(rule.examples)).find_nearest(
                utterance.vector
            )
            is_verbatim = cosine >= MIN_VERBATIM_COSINE
            if (
                (is_verbatim or self._model.can_read(context.language))
                and not self._is_counterexample(utterance, rule, cosine)
                and self._has_same_stance(utterance, rule, example, context)
            ):
                # A short answer, such as "a librarian", resembles any request that contains it.
                is_sentence = len(split_words(utterance.text)) >= MIN_PARAPHRASE_WORD_COUNT
                is_paraphrase = is_verbatim or (is_sentence and score >= thresholds.paraphrase)
                matches.append(RuleMatch(index, score, example.text, is_paraphrase))
        return tuple(matches)

    def _is_counterexample(self, utterance: _EmbeddedText, rule: Rule, cosine: float) -> bool:
        texts = tuple(rule.counterexamples)
        return (
            bool(texts) and self._embed_examples(texts).find_nearest(utterance.vector)[0] > cosine
        )

    def _has_same_stance(
        self, utterance: _EmbeddedText, rule: Rule, nearest: _EmbeddedText, context: ScenarioContext
    ) -> bool:
        """Return False if `utterance` negates or only mentions what the examples ask for.

        The test is relative to the examples, which may themselves be negative or narrative.
        """
        is_negative, is_nearest_negative = (
            _has_negation(embedded.text, context) for embedded in (utterance, nearest)
        )
        is_readable = self._model.can_read(context.language)
        if is_negative and not is_nearest_negative and (rule.has_effect or not is_readable):
            return False
        if not is_readable:
            return True
        examples = self._embed_examples(tuple(rule.examples)).examples
        max_margin = MAX_INDIRECT_MARGIN_WITH_EFFECT if rule.has_effect else MAX_INDIRECT_MARGIN
        if min(example.negation_margin for example in examples) > MAX_INDIRECT_MARGIN:
            return is_negative or utterance.negation_margin > 0
        is_negated = utterance.negation_margin > max_margin >= nearest.negation_margin
        max_mention_margin = max(example.mention_margin for example in examples)
        return not (is_negated or utterance.mention_margin > max_margin >= max_mention_margin)

    @cachedmethod(
        lambda self: self._cache,
        key=lambda _, texts: texts,
        condition=lambda self: self._cache_condition,
    )
    def _embed_examples(self, texts: tuple[str, ...]) -> _EmbeddedExamples:
        examples = [self._embed_text(text) for text in texts]
        centroid = normalize_rows(np.mean([example.vector for example in examples], axis=0))
        return _EmbeddedExamples(examples, centroid)

    def _embed_text(self, text: str) -> _EmbeddedText:
        layers = self._model.embed_layers(text)
        stances = self._model.compute_outputs(STANCE_HEAD, layers)
        margins = (stances[label] - stances["direct"] for label in ("negated", "mention"))
        return _EmbeddedText(text, self._model.compute_vector(layers), *margins)


def _iterate_example_sets(rules: Sequence[Rule]) -> Iterator[tuple[str, ...]]:
    for rule in rules:
        yield from map(tuple, filter(None, (rule.examples, rule.counterexamples)))


def _has_negation(text: str, context: ScenarioContext) -> bool:
    words = [word.text for word in split_words(text)]
    negations = get_locale(context.language).phrases["negates"]
    return any(word.endswith("n't") for word in words) or contains_exact_phrase(
        words, [*negations, *context.scenario.phrases.get("negates", ())]
    )
