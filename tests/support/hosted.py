"""Fixtures that run Cuecard against the fake OpenAI server, and helpers that inspect it."""

from itertools import groupby

import numpy as np
import pytest
from prometheus_client import REGISTRY

from testkit.fakes.openai.behavior import get_word_amplitude
from testkit.fakes.openai.server import serve_fake_openai


@pytest.fixture
async def openai(enter_context):
    """Run the fake OpenAI server. The test fails if that rejects any event from Cuecard."""
    server = await enter_context(serve_fake_openai())
    yield server
    assert server.client_errors == []


@pytest.fixture
def scenarios(tmp_path):
    (directory := tmp_path / "scenarios").mkdir()
    return directory


@pytest.fixture
def start_hosted(openai, start_cuecard, scenarios):
    """Return a function that starts Cuecard, with `scenario` as extra `free-conversation` YAML."""

    def start_hosted(scenario="", **settings):
        (scenarios / "a.yaml").write_text(
            f"name: free-conversation\ninstructions: Help.\n{scenario}"
        )
        defaults = {"scenarios_dir": scenarios}
        return start_cuecard(**openai.settings | defaults | settings)

    return start_hosted


def decode_words(pcm, text):
    """Return the words of `text` that the fake's audio contains, even partly, in playback order."""
    words_by_amplitude = {get_word_amplitude(word): word for word in text.split()}
    amplitudes = (np.abs(np.frombuffer(pcm, np.int16).astype(int)) + 5) // 10 * 10
    return " ".join(
        words_by_amplitude.get(amplitude, "?") for amplitude, _ in groupby(amplitudes) if amplitude
    )


def list_prompt_items(prompt):
    """Return the role and text of each item. The text is `None` for audio without a transcript."""
    return [_summarize_item(item) for item in prompt.items]


def _summarize_item(item):
    if item["type"] != "message":
        return item["type"], item.get("name") or item["output"]
    (part,) = item["content"]
    return item["role"], part.get("text") or part.get("transcript")


def get_counter_value(metric, **labels):
    return REGISTRY.get_sample_value(f"cuecard_{metric}_total", labels) or 0
