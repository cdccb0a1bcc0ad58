"""Hypothesis settings that draw the same examples every time, and store none."""

import os

from hypothesis import HealthCheck, settings

# `EXAMPLES_TIMES=50 pytest tests/properties tests/web/test_fuzzing.py` runs more examples.
EXAMPLES_MULTIPLIER = int(os.environ.get("EXAMPLES_TIMES", "1"))


def build_seeded_settings(max_examples, **overrides):
    return settings(
        max_examples=max_examples * EXAMPLES_MULTIPLIER,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
        **overrides,
    )
