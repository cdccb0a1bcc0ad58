"""Computes the probability of candidate continuations of a prompt on a llama.cpp server."""

import heapq
import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from cuecard.errors import InvalidArgumentError
from cuecard_gateway.llama_cpp.slot_allocator import SlotAllocator, SlotHandle

TOP_LOGPROB_COUNT = 200
"""The tokens requested per position. Any less probable token is given probability 0."""

type TokenIds = tuple[int, ...]
type PostFunction = Callable[[str, dict[str, object]], Awaitable[Any]]
"""Posts a JSON body to the named native endpoint, and returns the parsed response."""


class ContinuationScorer:
    """Scores continuations through llama.cpp's native endpoints, which are outside `/v1`."""

    def __init__(self, post: PostFunction, slot_allocator: SlotAllocator, slot: SlotHandle) -> None:
        self._post = post
        self._slot_allocator = slot_allocator
        self._slot = slot

    async def tokenize_prompt(self, messages: list[dict[str, str]], reply_prefix: str) -> TokenIds:
        text = (await self._post("apply-template", {"messages": messages}))["prompt"]
        prompt = await self._tokenize(text, with_special_tokens=True)
        return prompt + await self._tokenize(reply_prefix)

    async def score_continuations(
        self, prompt: TokenIds, continuations: Sequence[str], max_results: int
    ) -> list[float]:
        """Return each continuation's probability, or 0 if it is not in the top `max_results`.

        This is a best-first search of their token trie, with negative log probability as the cost,
        so the first continuations to complete are the most probable.
        """
        paths = [await self._tokenize(text) for text in continuations]
        branches: defaultdict[TokenIds, set[int]] = defaultdict(set)
        for path in paths:
            for length, token in enumerate(path):
                branches[path[:length]].add(token)
        probabilities: dict[TokenIds, float] = {}
        frontier: list[tuple[float, TokenIds]] = [(0, ())]
        while frontier and len(probabilities) < max_results:
            cost, path = heapq.heappop(frontier)
            if path in paths:
                probabilities[path] = math.exp(-cost)
            if path in branches:
                next_logprobs = await self._fetch_next_logprobs(prompt + path)
                for token in branches[path] & next_logprobs.keys():
                    heapq.heappush(frontier, (cost - next_logprobs[token], (*path, token)))
        return [probabilities.get(path, 0) for path in paths]

    async def _tokenize(self, text: str, *, with_special_tokens: bool = False) -> TokenIds:
        options = {"add_special": with_special_tokens, "parse_special": with_special_tokens}
        return tuple((await self._post("tokenize", {"content": text, **options}))["tokens"])

    async def _fetch_next_logprobs(self, prompt: TokenIds) -> dict[int, float]:
        options = {"prompt": prompt, "n_predict": 1, "n_probs": TOP_LOGPROB_COUNT, "temperature": 0}
        async with self._slot_allocator.reserve_slot(self._slot) as slot_options:
            response = await self._post("completion", options | slot_options)
            if "completion_probabilities" not in response:
                raise InvalidArgumentError("The LLM server returned no log probabilities.")
            self._slot_allocator.record_assignment(self._slot, response["id_slot"])
        return {
            token["id"]: token["logprob"]
            for position in response["completion_probabilities"][:1]
            for token in position["top_logprobs"]
        }
