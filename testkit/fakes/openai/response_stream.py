"""Emits one response's events in the Realtime API's order, with its items interleaved."""

import asyncio
import base64
from collections.abc import Callable, Iterator
from itertools import zip_longest

from cuecard.ids import generate_id
from testkit.fakes.openai.behavior import (
    OPENAI_SAMPLE_RATE,
    FakeFunctionCall,
    FakeOpenAIBehavior,
    Json,
    split_words,
    synthesize_word,
)
from testkit.fakes.openai.conversation import FakeConversation

USAGE = {
    "input_token_details": {"text_tokens": 14, "audio_tokens": 27, "cached_tokens": 0},
    "output_token_details": {"text_tokens": 28, "audio_tokens": 136},
}


class FakeResponseStream:
    """One in-progress response of the fake server."""

    def __init__(
        self,
        emit: Callable[..., None],
        conversation: FakeConversation,
        behavior: FakeOpenAIBehavior,
        has_audio: bool,
    ) -> None:
        self._emit = emit
        self._conversation = conversation
        self._behavior = behavior
        self._has_audio = has_audio
        self._items: list[Json] = []
        self._id = generate_id("resp")
        self.is_active = True
        emit("response.created", response={"id": self._id, "status": "in_progress"})

    async def stream_items(
        self, outputs: list[str | FakeFunctionCall], max_steps: int | None
    ) -> None:
        """Emit `outputs` one word per item per step. With `max_steps`, the response stays open."""
        item_streams = [
            self._stream_function_call(output)
            if isinstance(output, FakeFunctionCall)
            else self._stream_message(output)
            for output in outputs
        ]
        steps = zip_longest(*item_streams, fillvalue=0.0)
        while max_steps != 0 and (step_durations := next(steps, None)) is not None:
            max_steps = max_steps and max_steps - 1
            await asyncio.sleep(sum(step_durations) / self._behavior.realtime_factor)
        if max_steps is None:
            self.finish("completed")

    def finish(self, status: str, **details: object) -> None:
        for item in self._items:
            if item["status"] == "in_progress":
                self._finish_item(item, "incomplete")
        response = {"id": self._id, "status": status, "output": self._items, "usage": USAGE}
        if details:
            response["status_details"] = {"type": status, **details}
        self.is_active = False
        self._emit("response.done", response=response)

    def _emit_item_event(self, item: Json, event_type: str, /, **fields: object) -> None:
        index = [other["id"] for other in self._items].index(item["id"])
        self._emit(f"response.{event_type}", response_id=self._id, output_index=index, **fields)

    def _start_item(self, **fields: object) -> Json:
        self._items.append(item := {"id": generate_id("item"), "status": "in_progress", **fields})
        self._emit_item_event(item, "output_item.added", item=item)
        self._conversation.add_item(item)
        return item

    def _finish_item(self, item: Json, status: str) -> None:
        item["status"] = status
        self._emit("conversation.item.done", item=item)
        self._emit_item_event(item, "output_item.done", item=item)

    def _stream_function_call(self, call: FakeFunctionCall) -> Iterator[float]:
        call_fields = {
            "name": call.name,
            "call_id": generate_id("call"),
            "arguments": call.arguments,
        }
        item = self._start_item(type="function_call", **call_fields)
        self._emit_item_event(
            item, "function_call_arguments.done", item_id=item["id"], **call_fields
        )
        yield from [0.0] + [0.01] * self._behavior.call_lag_words
        self._finish_item(item, "completed")

    def _stream_message(self, text: str) -> Iterator[float]:
        part_type, text_field = (
            ("output_audio", "transcript") if self._has_audio else ("output_text", "text")
        )
        part = {"type": part_type, text_field: ""}
        item = self._start_item(type="message", role="assistant", content=[part])
        part_fields = {"item_id": item["id"], "content_index": 0}
        audio_by_item_id = self._conversation.audio_by_item_id
        delayed_words = [""] * self._behavior.transcript_lag_words + split_words(text)
        for audio_word, transcript_word in zip_longest(
            split_words(text), delayed_words, fillvalue=""
        ):
            if transcript_word:
                part[text_field] += transcript_word
                event_type = (
                    "output_audio_transcript.delta" if self._has_audio else "output_text.delta"
                )
                self._emit_item_event(item, event_type, delta=transcript_word, **part_fields)
            if pcm := synthesize_word(audio_word) if audio_word and self._has_audio else b"":
                audio_by_item_id[item["id"]] = audio_by_item_id.get(item["id"], b"") + pcm
                self._emit_item_event(
                    item, "output_audio.delta", delta=base64.b64encode(pcm).decode(), **part_fields
                )
            yield len(pcm) / 2 / OPENAI_SAMPLE_RATE
        self._finish_item(item, "completed")
