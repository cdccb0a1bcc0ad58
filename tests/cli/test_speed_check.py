"""The model that `cuecard doctor` recommends for a measured decode rate."""

import pytest

from cuecard_cli.commands.doctor.speed_check import FILE_BYTES_BY_MODEL, recommend_model

LARGE, MEDIUM, SMALL = FILE_BYTES_BY_MODEL


@pytest.mark.parametrize(
    ("model", "tokens_per_second", "expected"),
    [
        (LARGE, 20, "20 tokens/s, which keeps up"),
        (LARGE, 5, f"={MEDIUM} suits this machine, at about 13"),
        (LARGE, 2, f"={SMALL}"),
        (LARGE, 1, "CUECARD_LLM_URL"),
        (SMALL, 140, f"={LARGE}"),
        (MEDIUM, 15, "keeps up"),
        ("own.gguf", 12, "keeps up"),
        ("own.gguf", 6, f"={LARGE}"),
    ],
)
def test_the_largest_model_that_reaches_the_minimum_rate_is_recommended(
    model, tokens_per_second, expected
):
    file_bytes = FILE_BYTES_BY_MODEL.get(model, 2 * 10**9)
    assert expected in recommend_model(model, file_bytes, tokens_per_second)
