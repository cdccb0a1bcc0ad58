"""Stores a fake session's items and input buffer, and enforces the Realtime API's rules on them."""

import base64
from collections.abc import Callable

from cuecard.ids import generate_id
from testkit.fakes.openai.behavior import Json
from testkit.fakes.openai.event_validation import RequestError

BYTES_PER_MS = 48
MIN_COMMIT_MS = 100
MAX_ITEM_ID_LENGTH = 32


class FakeConversation:
    """The server-side conversation state of one Realtime session."""

    def __init__(self, emit: Callable[..., None]) -> None:
        self._emit = emit
        self.items: list[Json] = []
        self.audio_by_item_id: dict[str, bytes] = {}
        self.input_buffer = b""

    def handle_event(self, event: Json) -> None:
        match event["type"]:
            case "input_audio_buffer.append":
                self.input_buffer += base64.b64decode(event["audio"])
            case "input_audio_buffer.clear":
                self.input_buffer = b""
                self._emit("input_audio_buffer.cleared")
            case "input_audio_buffer.commit":
                self._commit_input_buffer()
            case "conversation.item.create":
                self._create_item(event["item"], event.get("previous_item_id"))
            case "conversation.item.delete":
                self.items.remove(self._find_item(event["item_id"]))
                self._emit("conversation.item.deleted", item_id=event["item_id"])
            case "conversation.item.truncate":
                self._truncate_item(self._find_item(event["item_id"]), event["audio_end_ms"])
            case event_type:
                raise RequestError("invalid_value", f"{event_type} is not supported over WebSocket")

    def add_item(self, item: Json, index: int | None = None) -> None:
        self.items.insert(len(self.items) if index is None else index, item)
        self._emit("conversation.item.added", item=item)

    def validate_function_calls(self) -> None:
        item_types = ("function_call", "function_call_output")
        calls, outputs = (
            [item["call_id"] for item in self.items if item["type"] == item_type]
            for item_type in item_types
        )
        if calls != outputs:
            raise RequestError("invalid_value", "Each function call needs exactly one output.")

    def _find_item(self, item_id: str) -> Json:
        for item in self.items:
            if item["id"] == item_id:
                return item
        raise RequestError("invalid_value", f"The item {item_id} does not exist.")

    def _commit_input_buffer(self) -> None:
        if len(self.input_buffer) < MIN_COMMIT_MS * BYTES_PER_MS:
            raise RequestError("input_audio_buffer_commit_empty", "The buffer is too small.")
        item = {"id": generate_id("item"), "type": "message", "role": "user"}
        self.audio_by_item_id[item["id"]], self.input_buffer = self.input_buffer, b""
        self._emit("input_audio_buffer.committed", item_id=item["id"])
        self.add_item(item | {"content": [{"type": "input_audio"}]})

    def _create_item(self, item: Json, previous_item_id: str | None) -> None:
        item.setdefault("id", generate_id("item"))
        if len(item["id"]) > MAX_ITEM_ID_LENGTH:
            raise RequestError("string_above_max_length", "The item's id is too long.")
        if item.get("role") == "assistant" and item["content"][0]["type"] != "output_text":
            raise RequestError("invalid_value", "An assistant's item can only be text.")
        index = None
        if previous_item_id:
            index = (
                0
                if previous_item_id == "root"
                else self.items.index(self._find_item(previous_item_id)) + 1
            )
        self.add_item(item, index)
        self._emit("conversation.item.done", item=item)

    def _truncate_item(self, item: Json, end_ms: int) -> None:
        if item.get("role") != "assistant" or not (audio := self.audio_by_item_id.get(item["id"])):
            raise RequestError("unsupported_content_type", "Only a model's audio can be truncated.")
        if end_ms * BYTES_PER_MS > len(audio):
            raise RequestError("invalid_value", f"The audio is already shorter than {end_ms}ms.")
        self.audio_by_item_id[item["id"]] = audio[: end_ms * BYTES_PER_MS]
        item["content"] = [{"type": "output_audio"}]
        fields = {"item_id": item["id"], "content_index": 0, "audio_end_ms": end_ms}
        self._emit("conversation.item.truncated", **fields)
