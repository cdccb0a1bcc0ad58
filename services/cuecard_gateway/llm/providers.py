"""The request parameters that each provider of a chat completions API accepts."""

import re
from typing import Any, Literal

LLMProvider = Literal["openai", "llamacpp", "ollama", "vllm", "plain"]

# The keys are values of `owned_by` in the server's `/models` response.
_PROVIDER_BY_OWNER: dict[str, LLMProvider] = {
    "llamacpp": "llamacpp",
    "vllm": "vllm",
    "library": "ollama",
    "openai": "openai",
    "system": "openai",
}
_NON_REASONING_MODEL = re.compile(r"(ft:)?(gpt-[34]|chatgpt)")
_OPTIONAL_REASONING_MODEL = re.compile(r"gpt-5\.\d(?!.*-(pro|chat|codex))")
REASONING_BUDGET_TOKENS = 4000


def detect_provider(owners: set[str]) -> LLMProvider:
    return next(
        (provider for owner, provider in _PROVIDER_BY_OWNER.items() if owner in owners), "plain"
    )


def build_sampling_options(
    provider: LLMProvider, model: str, max_tokens: int, temperature: float, *, allow_reasoning: bool
) -> dict[str, object]:
    if provider != "openai":
        # Ollama accepts only `max_tokens`, and reasoning would consume all of that limit.
        reasoning = {} if provider == "plain" else {"reasoning_effort": "none"}
        return {"max_tokens": max_tokens, "temperature": temperature, **reasoning}
    options: dict[str, object] = {"stream_options": {"include_usage": True}}
    if _OPTIONAL_REASONING_MODEL.match(model):
        options["reasoning_effort"] = "medium" if allow_reasoning else "none"
    if not (_NON_REASONING_MODEL.match(model) or options.get("reasoning_effort") == "none"):
        # Reasoning tokens count toward the limit, and a reasoning model rejects `temperature`.
        return options | {"max_completion_tokens": max_tokens + REASONING_BUDGET_TOKENS}
    return options | {"max_completion_tokens": max_tokens, "temperature": temperature}


def build_response_format(provider: LLMProvider, schema: dict[str, Any]) -> dict[str, object]:
    if provider == "openai":  # OpenAI rejects a schema whose root is a union.
        return {"type": "json_object"}
    return {"type": "json_schema", "json_schema": {"name": "call", "schema": schema}}
