"""The client for an optional OpenAI-compatible `/moderations` endpoint."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Self

import openai

from cuecard.errors import ModelError
from cuecard.inference.openai_client import create_api_client, translate_errors
from cuecard.messages.cues import SafetyCategory
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS
from cuecard.settings import Settings

REQUEST_TIMEOUT_SECONDS = 2


class ModerationClient:
    """Classifies text by meaning, which complements the word lists of `SafetyFilter`."""

    def __init__(self, client: openai.AsyncOpenAI | None) -> None:
        self._client = client
        self.is_enabled = client is not None

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings) -> AsyncIterator[Self]:
        if not settings.moderation_url:
            yield cls(None)
            return
        async with create_api_client(
            settings.moderation_url, settings.moderation_api_key
        ) as client:
            yield cls(client)

    async def classify_text(
        self, text: str, *, category_on_error: SafetyCategory | None
    ) -> SafetyCategory | None:
        """Return the safety category of `text`, or None if it is safe or moderation is off."""
        if (client := self._client) is None or not text.strip():
            return None
        try:
            with translate_errors("Moderation", client):
                response = await client.moderations.create(
                    input=text, timeout=REQUEST_TIMEOUT_SECONDS
                )
                return _select_category(response.results[0])
        except ModelError as error:
            ERRORS.labels("moderation").inc()
            log.warning("moderation failed", cause=str(error))
            return category_on_error


def _select_category(result: openai.types.Moderation) -> SafetyCategory | None:
    if result.flagged not in (True, False):  # The SDK does not validate a response.
        raise ValueError("flagged is not a boolean")
    categories = result.categories.to_dict(warnings=False) if result.categories else {}
    if any(is_flagged and name.startswith("self-harm") for name, is_flagged in categories.items()):
        return "distress"
    return "unsuitable" if result.flagged else None
