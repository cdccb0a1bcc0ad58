"""Helpers for tests on the real llama.cpp server."""

from contextlib import asynccontextmanager

from pydantic import SecretStr

from cuecard.concurrency.moving_average import MovingAverage
from cuecard.inference.openai_client import create_api_client
from cuecard.messages.tools import ChatMessage
from cuecard.observability.metrics import TOKENS
from cuecard.settings import Settings
from cuecard_gateway.llm.openai_compatible import OpenAICompatibleLLM


@asynccontextmanager
async def connect_llm(url, settings, api_key="key", seconds_per_token=0):
    """Connect with a fixed prefill rate, so that prompts do not depend on the machine's speed."""
    client = create_api_client(url, SecretStr(api_key))
    async with OpenAICompatibleLLM.open(client, Settings(**settings)) as llm:
        llm._prompt_cache.budget.seconds_per_token = MovingAverage(seconds_per_token, float("inf"))
        yield llm


def count_uncached_tokens(settings):
    total, cached = (
        TOKENS.labels(settings["llm_model"], kind)._value.get()
        for kind in ("input_text", "input_cached")
    )
    return total - cached


def build_conversation(topic, exchanges):
    messages = [ChatMessage(role="system", content="You are a kind and patient guide. " * 6)]
    for number in exchanges:
        messages += [
            ChatMessage(role="user", content=f"{topic}, part {number}: what is there to know?"),
            ChatMessage(role="assistant", content=f"There are {number} things about {topic}."),
        ]
    return [*messages, ChatMessage(role="user", content="Go on.")]
