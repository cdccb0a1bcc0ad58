"""Computes word error rate, treating "137", "1-3-7" and "one three seven" as equal."""

import re
from collections.abc import Sequence

import jiwer
from whisper_normalizer.english import EnglishTextNormalizer

_whisper_normalizer = EnglishTextNormalizer()


def compute_word_error_rate(references: Sequence[str], hypotheses: Sequence[str]) -> float:
    return jiwer.wer(list(map(_normalize_text, references)), list(map(_normalize_text, hypotheses)))


def _normalize_text(text: str) -> str:
    text = _whisper_normalizer(re.sub(r"(?<=\d)[,-]", " ", text))
    return " ".join(re.sub(r"(\d)\.?", r" \1 ", text).split())
