"""Accumulates the server events of one Realtime response."""

import asyncio
import base64
from dataclasses import dataclass, field
from typing import Any

from cuecard.errors import ModelError

type JsonObject = dict[str, Any]


class StallError(ModelError):
    """The server sent no event within the timeout."""


@dataclass
class ResponseItem:
    """One output item of a response, which is a message or a function call."""

    id: str
    text: str = ""
    audio: bytearray = field(default_factory=bytearray)
    final_payload: JsonObject | None = None
    """The server's version of the item, set once it is complete or the response is done."""
    is_function_call: bool = False
    released_bytes: int = 0
    """How much of `audio` has been sent to the client."""
    truncated_at_ms: int | None = None
    """Set if the server's copy of the audio has been truncated."""
    tool_call_id: str | None = None
    """The ID of the `ToolCall` that was created from this item."""

    @property
    def final_text(self) -> str:
        parts = (self.final_payload or {}).get("content") or ()
        return "".join(part.get("transcript") or part.get("text") or "" for part in parts)

    def finalize(self, payload: JsonObject) -> None:
        self.final_payload = payload
        if self.final_text.startswith(self.text):  # The last words may not have had a delta.
            self.text = self.final_text


class RealtimeResponse:
    """The items of one response that have arrived so far. Their events can interleave."""

    def __init__(self, reply_id: str, stall_timeout_seconds: float) -> None:
        self.reply_id = reply_id
        self.items: list[ResponseItem] = []
        self.is_done = False
        self.is_canceled = False
        self.released_captions = ""
        """The captions sent to the client for this response's audio, excluding any resynthesis."""
        self.matches_playback = False
        """Whether the items match what was played, so that the server may keep them."""
        self._stall_timeout_seconds = stall_timeout_seconds
        self._id: str | None = None
        self._error: ModelError | None = None
        self._updated = asyncio.Event()

    def raise_if_failed(self) -> None:
        if self._error:
            raise self._error

    async def wait_for_update(self) -> None:
        try:
            async with asyncio.timeout(self._stall_timeout_seconds):
                await self._updated.wait()
        except TimeoutError:
            raise StallError(
                f"OpenAI Realtime sent nothing for {self._stall_timeout_seconds} s"
            ) from None
        self._updated.clear()

    async def wait_until_done(self) -> None:
        while not self.is_done:
            await self.wait_for_update()

    def set_error(self, error: ModelError) -> None:
        if not self.is_done:
            self.is_done, self._error = True, error
            self._updated.set()

    def handle_event(self, event: JsonObject) -> None:
        event_type = event["type"].removeprefix("response.")
        response_id = event.get("response_id") or event.get("response", {}).get("id")
        if event_type == "created":
            self._id = self._id or response_id
        if response_id != self._id or self.is_done:
            return
        match event_type:
            case "output_item.added":
                item = self._get_or_create_item(event["item"]["id"])
                item.is_function_call = event["item"]["type"] != "message"
            case "output_audio_transcript.delta" | "output_text.delta":
                self._get_or_create_item(event["item_id"]).text += event["delta"]
            case "output_audio.delta":
                self._get_or_create_item(event["item_id"]).audio += base64.b64decode(event["delta"])
            case "output_item.done" if event["item"].get("status") == "completed":
                self._get_or_create_item(event["item"]["id"]).finalize(event["item"])
            case "done":
                final_payloads = {
                    item["id"]: item for item in event["response"].get("output") or ()
                }
                for item in self.items:
                    item.finalize(item.final_payload or final_payloads.get(item.id, {}))
                self.is_done = True
        self._updated.set()

    def _get_or_create_item(self, item_id: str) -> ResponseItem:
        for item in self.items:
            if item.id == item_id:
                return item
        self.items.append(item := ResponseItem(item_id))
        return item
