"""Measures the LLM's decode rate for `cuecard doctor`, and recommends a model that suits it."""

from contextlib import aclosing

from cuecard.clock import get_loop_time
from cuecard.messages.tools import ChatMessage
from cuecard.settings import Settings
from cuecard_gateway.llm.protocol import LLM
from cuecard_gateway.model_download import fetch_llm
from cuecard_gateway.model_factory import open_llm

PROBE_MESSAGES = [ChatMessage(role="user", content="Describe the four seasons in detail.")]
PROBE_TOKENS = 24
MIN_TOKENS_PER_SECOND = 10
"""Below this rate, speech waits for more of each clause before it starts."""
# On a CPU the decode rate is inversely proportional to the file size. The best model is first.
FILE_BYTES_BY_MODEL = {
    "HuggingFaceTB/SmolLM2-1.7B-Instruct": 1015 * 10**6,
    "HuggingFaceTB/SmolLM2-360M-Instruct": 386 * 10**6,
    "HuggingFaceTB/SmolLM2-135M-Instruct": 145 * 10**6,
}


async def check_built_in_llm_speed(settings: Settings) -> str:
    # A small context, since a running server may already use most of the memory.
    async with open_llm(settings.model_copy(update={"llm_slots": 1, "prompt_tokens": 512})) as llm:
        tokens_per_second = await measure_decode_rate(llm)
    file_bytes = fetch_llm(settings).stat().st_size
    return recommend_model(settings.llm_model, file_bytes, tokens_per_second)


async def measure_decode_rate(llm: LLM) -> float | None:
    """Return the tokens per second after the first, or None if the reply was not streamed."""
    async with aclosing(llm.stream_completion(PROBE_MESSAGES, PROBE_TOKENS)) as tokens:
        times = [get_loop_time() async for _ in tokens]
    return (len(times) - 1) / (times[-1] - times[0]) if len(set(times)) > 1 else None


def recommend_model(model: str, file_bytes: int, tokens_per_second: float | None) -> str:
    if tokens_per_second is None:
        return "the model generated too few tokens to measure"
    summary = f"{tokens_per_second:.0f} tokens/s"
    for candidate, candidate_bytes in FILE_BYTES_BY_MODEL.items():
        expected_rate = tokens_per_second * file_bytes / candidate_bytes
        if tokens_per_second >= MIN_TOKENS_PER_SECOND and (
            candidate == model or model not in FILE_BYTES_BY_MODEL
        ):
            return f"{summary}, which keeps up with speech"
        if expected_rate >= MIN_TOKENS_PER_SECOND:
            return (
                f"{summary}. Speech needs {MIN_TOKENS_PER_SECOND}; CUECARD_LLM_MODEL={candidate} "
                f"suits this machine, at about {expected_rate:.0f}"
            )
    return f"{summary}. Speech needs {MIN_TOKENS_PER_SECOND}; point CUECARD_LLM_URL at a GPU"
