"""Estimates an upper bound on token counts without the LLM's tokenizer."""

import re

MESSAGE_OVERHEAD_TOKENS = 5

# Each digit, punctuation mark and non-ASCII byte may be a token; English has 4 letters per token.
_TOKEN_PATTERN = re.compile(rb"[A-Z]?[a-z]{1,4}|[^ ]")


def count_tokens(text: str) -> int:
    return MESSAGE_OVERHEAD_TOKENS + len(_TOKEN_PATTERN.findall(text.encode()))


def truncate_to_last_tokens(text: str, max_tokens: int) -> str:
    """Return the longest suffix of `text` that fits in `max_tokens`."""
    data = text.encode()
    token_offsets = [match.start() for match in _TOKEN_PATTERN.finditer(data)]
    keep_count = max_tokens - MESSAGE_OVERHEAD_TOKENS
    return (
        text
        if len(token_offsets) <= keep_count
        else data[token_offsets[-keep_count] :].decode(errors="ignore")
    )
