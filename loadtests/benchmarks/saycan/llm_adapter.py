"""Connects the robot planners directly to an LLM, bypassing the bus."""

from cuecard.messages.robot import PLANNING_TIMEOUT_SECONDS
from cuecard.messages.tools import ChatMessage, ScoreContinuations
from cuecard_gateway.llm.protocol import LLM
from cuecard_robot.planning.llm_client import JsonSchema


class InProcessPlannerLLM:
    """Implements the planners' LLM protocol in process, and counts the calls."""

    def __init__(self, llm: LLM) -> None:
        self._llm = llm
        self.call_count = 0

    async def complete(
        self, messages: list[ChatMessage], max_tokens: int, schema: JsonSchema | None = None
    ) -> str:
        self.call_count += 1
        tokens = self._llm.stream_completion(messages, max_tokens, schema=schema)
        return "".join([token async for token in tokens]).strip()

    async def score_continuations(
        self, messages: list[ChatMessage], begun: str, continuations: list[str], best: int
    ) -> list[float]:
        self.call_count += 1
        request = ScoreContinuations(
            messages=messages,
            begun=begun,
            continuations=continuations,
            best=best,
            seconds=PLANNING_TIMEOUT_SECONDS,
        )
        return await self._llm.score_continuations(request)
