"""Loads everyday queries to an assistant, from CLINC150 (Larson et al., 2019; CC BY 3.0)."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple


def load_everyday_queries(data_directory: Path, *, is_held_out: bool) -> list[str]:
    """Return one half of the queries. No intent is in both halves."""
    *intents, out_of_scope = _read_rows(data_directory)
    half = slice(int(is_held_out), None, 2)
    queries = [query for intent in intents[half] for query in intent["queries"]]
    return [*queries, *out_of_scope["queries"][half]]


class IntentQueries(NamedTuple):
    """One intent's five examples, and one half of its queries."""

    examples: list[str]
    queries: list[str]


def load_intent_domains(
    data_directory: Path, *, is_held_out: bool
) -> tuple[list[list[IntentQueries]], list[str]]:
    """Return the intents of each domain and the out-of-scope queries, with alternate queries."""
    *intents, out_of_scope = _read_rows(data_directory)
    half, domains = slice(int(is_held_out), None, 2), defaultdict(list)
    for intent in intents:
        domains[intent["domain"]].append(IntentQueries(intent["examples"], intent["queries"][half]))
    return list(domains.values()), out_of_scope["queries"][half]


def _read_rows(data_directory: Path) -> list[dict[str, Any]]:
    lines = (data_directory / "text/intents.jsonl").read_text(encoding="utf-8").splitlines()
    return list(map(json.loads, lines))
