"""Finds Whisper's most probable tokens, starting from the part of a draft that it agrees with."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cuecard_audio.stt.onnx_whisper import Tensor, TokenTree

# Five beams make a quarter fewer errors than one.
BEAM_SIZE = 5
# A hypothesis whose log probability is this far below the best one's is dropped.
PRUNING_MARGIN = 4
MIN_DRAFT_LOG_PROBABILITY = math.log(0.5)


class SpecialTokens(NamedTuple):
    """The token ids that control a search."""

    prompt: tuple[int, ...]
    end: int
    no_speech: int
    suppressed: list[int]
    suppressed_at_start: list[int]


class SearchResult(NamedTuple):
    """The best hypothesis of a search, without its prompt and end token."""

    tokens: list[int]
    mean_log_probability: float
    no_speech_probability: float


class _Hypothesis(NamedTuple):
    log_probability: float
    tokens: tuple[int, ...]

    @property
    def mean_log_probability(self) -> float:
        return self.log_probability / max(1, len(self.tokens))


def search_tokens(
    tree: TokenTree,
    special: SpecialTokens,
    draft: Sequence[int],
    max_tokens: int,
    check_preemption: Callable[[], None],
    is_repetitive: Callable[[list[int]], bool],
) -> SearchResult:
    """Verify `draft` in one step, then search from its first doubtful token.

    `check_preemption` is called before each later step, and may raise to stop the search.
    """
    sequence, start = (*special.prompt, *draft[: max_tokens - 1]), len(special.prompt)
    rows = tree.predict_next([sequence[: index + 1] for index in range(len(sequence))])
    no_speech_probability = math.exp(rows[0, special.no_speech])
    rows[start - 1, special.suppressed_at_start] = -np.inf
    rows = _suppress_tokens(rows[start - 1 :], special)
    verified = _Hypothesis(0, ())
    for token, row in zip(sequence[start:], rows, strict=False):
        if row[token] < MIN_DRAFT_LOG_PROBABILITY:
            break
        verified = _Hypothesis(verified.log_probability + row[token], (*verified.tokens, token))
    beams, rows, finished = [verified], rows[len(verified.tokens)][None], list[_Hypothesis]()
    while True:
        beams = _extend_beams(beams, rows, finished, special.end)
        if not beams or len(finished) >= BEAM_SIZE:
            break
        if len(beams[0].tokens) >= max_tokens:
            finished += beams
            break
        check_preemption()
        rows = tree.predict_next([special.prompt + beam.tokens for beam in beams])
        rows = _suppress_tokens(rows, special)
    best = max(finished, key=lambda hypothesis: hypothesis.mean_log_probability)
    if is_repetitive(list(best.tokens)):  # A repeat is predictable, so it inflates the mean.
        best = max(finished, key=lambda hypothesis: hypothesis.log_probability)
    return SearchResult(list(best.tokens), float(best.mean_log_probability), no_speech_probability)


def score_phrases(
    tree: TokenTree, prompt: tuple[int, ...], phrases: list[list[int]], end_tokens: list[int]
) -> list[float]:
    """Return the log probability of each of `phrases`, followed by any of `end_tokens`."""
    sequences = [(*prompt, *phrase) for phrase in phrases]
    prefixes = sorted(
        {
            sequence[:length]
            for sequence in sequences
            for length in range(len(prompt), len(sequence) + 1)
        }
    )
    rows = dict(zip(prefixes, tree.predict_next(prefixes), strict=True))
    return [
        sum(rows[sequence[:index]][sequence[index]] for index in range(len(prompt), len(sequence)))
        + float(np.logaddexp.reduce(rows[sequence][end_tokens]))
        for sequence in sequences
    ]


def _suppress_tokens(rows: Tensor, special: SpecialTokens) -> Tensor:
    """Return `rows` renormalized over the text tokens that are allowed and the end token."""
    rows[:, special.suppressed] = -np.inf
    rows = rows[:, : special.end + 1]
    rows -= rows.max(axis=1, keepdims=True)
    return np.asarray(rows - np.log(np.exp(rows).sum(axis=1, keepdims=True)))


def _extend_beams(
    beams: list[_Hypothesis], rows: Tensor, finished: list[_Hypothesis], end_token: int
) -> list[_Hypothesis]:
    """Return the best extensions of `beams`, and append those that end to `finished`."""
    scores = (rows + np.array([[beam.log_probability] for beam in beams], np.float32)).ravel()
    best_score = max([scores.max(), *(hypothesis.log_probability for hypothesis in finished)])
    indexes = np.flatnonzero(scores > best_score - PRUNING_MARGIN)
    extended = []
    for index in indexes[np.argsort(-scores[indexes])[:BEAM_SIZE]].tolist():
        beam_index, token = divmod(index, rows.shape[1])
        if token == end_token:
            finished.append(_Hypothesis(scores[index], beams[beam_index].tokens))
        else:
            extended.append(_Hypothesis(scores[index], (*beams[beam_index].tokens, token)))
    return extended
