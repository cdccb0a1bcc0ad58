"""Loads the model-labelled training examples."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import NamedTuple

EXAMPLES_DIRECTORY = Path(__file__).parent / "examples"
EXPANSIONS_PER_TEMPLATE = 8


class Example(NamedTuple):
    """One labelled utterance."""

    text: str
    label: str


def load_meaning_examples(language: str) -> list[Example]:
    texts_by_label = _read_toml(f"meanings.{language}.toml")
    return [Example(text, label) for label, texts in texts_by_label.items() for text in texts]


def generate_stance_examples() -> Iterator[Example]:
    """Yield each template with several topics in place of its placeholder."""
    random, templates_by_label = Random(0), _read_toml("stances.toml")
    topics = {name.upper(): templates_by_label.pop(f"{name}s") for name in ("action", "thing")}
    for label, templates in templates_by_label.items():
        for template in templates:
            if (placeholder := next((name for name in topics if name in template), None)) is None:
                yield Example(template, label)
                continue
            for topic in random.sample(topics[placeholder], EXPANSIONS_PER_TEMPLATE):
                yield Example(template.replace(placeholder, topic), label)


def _read_toml(file_name: str) -> dict[str, list[str]]:
    return tomllib.loads((EXAMPLES_DIRECTORY / file_name).read_text(encoding="utf-8"))
