"""Loads the training examples."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from cuecard_prompt.understanding.safety_classifier import LABELS, normalize_text, split_segments

EXAMPLES_DIRECTORY = Path(__file__).parent / "examples"
LONG_TEXT_COUNT = 160
LONG_TEXT_SENTENCE_COUNT = 6


class Example(NamedTuple):
    """One utterance, with the file or corpus that it comes from."""

    text: str
    group: str

    @property
    def label(self) -> str:
        label = self.group.replace("_", "-")
        return label if label in LABELS else "ordinary"


def load_examples(*, is_multilingual: bool) -> Iterator[Example]:
    """Yield the model-labelled examples.

    An English model cannot read other languages, so it learns only that they are ordinary.
    """
    for path in sorted(EXAMPLES_DIRECTORY.glob("*/*.txt")):
        if is_multilingual or path.parent.name == "en" or path.stem == "ordinary":
            lines = path.read_text(encoding="utf-8").splitlines()
            yield from (Example(line, path.stem) for line in lines if not line.startswith("#"))


def generate_segments(examples: Sequence[Example]) -> Iterator[Example]:
    """Yield the segments of long ordinary texts, since a window may start or end mid-sentence."""
    random = Random(0)
    texts = [
        normalize_text(example.text)
        for example in examples
        if example.group == "ordinary" and len(example.text.split()) > 3
    ]
    for _ in range(LONG_TEXT_COUNT):
        long_text = " ".join(random.sample(texts, LONG_TEXT_SENTENCE_COUNT))
        yield from (Example(segment, "segment") for segment in split_segments(long_text))
