"""Selects the thresholds of one embedding model, from target error rates."""

from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np

from cuecard.language.tokenizer import split_words
from cuecard_prompt.understanding.embedder import Vectors
from cuecard_prompt.understanding.intent_model import MeaningThresholds, RuleThresholds
from cuecard_prompt.understanding.meaning_classifier import OTHER_LABEL, YES_NO_LABELS
from cuecard_prompt.understanding.safety_classifier import normalize_rows
from testkit.datasets.queries import IntentQueries
from training.intents.examples import Example

OUT_OF_SCOPE_RATE = 0.035
NEIGHBOUR_RATE = 0.05
PARAPHRASE_NEIGHBOUR_RATE = 0.005
LIKELY_ERROR_RATE = 0.08
CERTAIN_ERROR_RATE = 0.02
YES_NO_ERROR_RATE = 0.025
MIN_LIKELY_MARGIN = 0.1
MIN_CERTAIN_MARGIN = 0.45
MIN_YES_NO_MARGIN = 0.35


def select_rule_thresholds(
    embed_texts: Callable[[Sequence[str]], Vectors],
    domains: list[list[IntentQueries]],
    out_of_scope: list[str],
) -> RuleThresholds:
    """Bound the acceptance of out-of-scope queries by a domain, and of neighbours by one rule."""
    out_of_scope_vectors = embed_texts(out_of_scope)
    out_of_scope_scores, neighbour_scores = [], []
    for intents in domains:
        means = [embed_texts(intent.examples).mean(axis=0) for intent in intents]
        centroids = normalize_rows(np.stack(means))
        out_of_scope_scores += (out_of_scope_vectors @ centroids.T).max(axis=1).tolist()
        for index, intent in enumerate(intents):
            scores = embed_texts(intent.queries) @ np.delete(centroids, index, axis=0).T
            neighbour_scores += scores.ravel().tolist()
    many_rules = round(float(np.quantile(out_of_scope_scores, 1 - OUT_OF_SCOPE_RATE)), 3)
    few_rules, paraphrase = np.quantile(
        neighbour_scores, [1 - NEIGHBOUR_RATE, 1 - PARAPHRASE_NEIGHBOUR_RATE]
    ).round(3)
    return RuleThresholds(many_rules=many_rules, few_rules=few_rules, paraphrase=paraphrase)


def select_meaning_thresholds(
    examples: Sequence[Example], predictions: Sequence[tuple[str, float]]
) -> MeaningThresholds:
    """Bound the share of accepted `predictions`, each a label and its margin, that are wrong."""
    word_counts: dict[str, Counter[str]] = {label: Counter() for label in YES_NO_LABELS}
    for example in examples:
        word_counts.get(example.label, Counter()).update(_get_words(example))
    requests, answers = [], []
    for example, (label, margin) in zip(examples, predictions, strict=True):
        is_wrong = label != example.label
        if label not in (*YES_NO_LABELS, OTHER_LABEL):
            requests.append((margin, is_wrong))
        # The vocabulary check applies too, without the example's own words.
        elif label in YES_NO_LABELS and all(
            word_counts[label][word] > (not is_wrong) for word in _get_words(example)
        ):
            answers.append((margin, is_wrong))
    return MeaningThresholds(
        likely=max(_find_lowest_margin(requests, LIKELY_ERROR_RATE), MIN_LIKELY_MARGIN),
        certain=max(_find_lowest_margin(requests, CERTAIN_ERROR_RATE), MIN_CERTAIN_MARGIN),
        yes_no=max(_find_lowest_margin(answers, YES_NO_ERROR_RATE), MIN_YES_NO_MARGIN),
        vocabulary={label: sorted(counts) for label, counts in word_counts.items()},
    )


def _get_words(example: Example) -> set[str]:
    return {word.text for word in split_words(example.text)}


def _find_lowest_margin(rows: list[tuple[float, bool]], max_error_rate: float) -> float:
    margins, errors = np.array(sorted(rows, reverse=True)).T
    error_rates = errors.cumsum() / np.arange(1, len(rows) + 1)
    return float(margins[error_rates <= max_error_rate].min(initial=1))
