"""Recognises the built-in meanings, such as a request for help, in any wording."""

from typing import cast

from cuecard.language.tokenizer import split_words
from cuecard_prompt.engine.intents import Meaning, MeaningMatch
from cuecard_prompt.understanding.intent_model import STANCE_HEAD, IntentModel

OTHER_LABEL = "other"
YES_NO_LABELS = ("yes", "no")
MAX_WORD_COUNT = 20
"""A longer utterance has more than one meaning."""


def classify_meaning(model: IntentModel, text: str, language: str) -> MeaningMatch | None:
    """Return the meaning of `text`, or None if it has none or `language` has no examples."""
    words = [word.text for word in split_words(text)]
    thresholds = model.calibration.meanings.get(language)
    if thresholds is None or not 0 < len(words) <= MAX_WORD_COUNT:
        return None
    layers = model.embed_layers(text)
    label, margin = select_label(model.compute_outputs(language, layers))
    is_negated = False
    if label in ("skip", "stop") and model.can_read(language):
        # "I don't want to stop" resembles "I don't want to go on".
        stances = model.compute_outputs(STANCE_HEAD, layers)
        is_negated = stances["negated"] > stances["direct"]
    if is_negated and label == "skip":
        return None
    if label in YES_NO_LABELS:
        # An embedding ignores a qualification, so each word must occur in an example.
        is_plain = "?" not in text and set(words).issubset(thresholds.vocabulary[label])
        is_accepted = is_plain and margin >= thresholds.yes_no
    else:
        is_accepted = label != OTHER_LABEL and margin >= thresholds.likely
    if not is_accepted:
        return None
    return MeaningMatch(cast(Meaning, label), margin, margin >= thresholds.certain, is_negated)


def select_label(outputs: dict[str, float]) -> tuple[str, float]:
    """Return the label with the highest output, and its margin over the next."""
    best, runner_up, *_ = sorted(outputs, key=outputs.__getitem__, reverse=True)
    return best, round(outputs[best] - outputs[runner_up], 3)
