"""Synchronizes the Realtime server's conversation with the history in each cue."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from cuecard.ids import generate_id
from cuecard.media.pcm import BYTES_PER_MS
from cuecard.messages.speech_events import SpeechAudio
from cuecard.messages.tools import ChatMessage
from cuecard_gateway.backends.openai_realtime.input_buffer import InputAudioBuffer, SendEvent
from cuecard_gateway.backends.openai_realtime.response import (
    JsonObject,
    RealtimeResponse,
)
from cuecard_gateway.turns.events import ReplyState


@dataclass
class _HistoryEntry:
    """The server's items for one history message."""

    message_id: str | None
    """None if the items are tracked only so that they can be deleted."""
    item_ids: list[str] = field(default_factory=list)
    content: str | None = None
    """None until a cue has supplied the message's text."""
    is_user_audio: bool = False
    is_reply: bool = False
    call_id: str | None = None
    """Set for a function call that has no output yet."""


class ConversationSynchronizer:
    """Tracks the server's items, and emits the events that make them match a history.

    Items that are still valid stay on the server, as audio. The rest are deleted or added as text,
    so one operation handles an aborted draft, a blocked reply, hidden history and a new connection.
    It performs no I/O itself.
    """

    def __init__(self, send: SendEvent) -> None:
        self._send = send
        self._entries: list[_HistoryEntry] = []
        self._input_buffer: InputAudioBuffer | None = None
        self._pending_commits: deque[_HistoryEntry] = deque()
        self._latest_response: RealtimeResponse | None = None

    def push_audio(self, frame: SpeechAudio) -> None:
        if self._input_buffer is None or self._input_buffer.turn_id != frame.turn:
            if self._input_buffer:
                self._input_buffer.clear()
            self._input_buffer = InputAudioBuffer(frame, self._send)
        self._input_buffer.push_audio(frame)

    def handle_audio_committed(self, item_id: str) -> None:
        if self._pending_commits:
            self._pending_commits.popleft().item_ids.append(item_id)

    def track_response(self, response: RealtimeResponse) -> None:
        self._latest_response = response

    def truncate_to_playback(self, reply: ReplyState) -> None:
        """Truncate the latest response's items on the server to the audio that was played."""
        response, played_text = self._latest_response, (reply.played_text or "").strip()
        if response is None or response.reply_id != reply.id:
            return
        message_items = [item for item in response.items if not item.is_function_call]
        if not any(item.released_bytes for item in message_items):
            response.matches_playback = played_text == " ".join(
                item.text.strip() for item in message_items
            )
            return
        response.matches_playback = response.released_captions.strip().startswith(played_text)
        remaining_ms = math.inf if reply.is_finished else reply.played_ms
        for item in message_items if response.matches_playback else ():
            played_ms = int(min(remaining_ms, item.released_bytes // BYTES_PER_MS))
            stored_ms = len(item.audio) // BYTES_PER_MS if item.final_payload else math.inf
            remaining_ms -= played_ms
            if played_ms < (stored_ms if item.truncated_at_ms is None else item.truncated_at_ms):
                item.truncated_at_ms = played_ms
                if played_ms:
                    position = {"item_id": item.id, "content_index": 0, "audio_end_ms": played_ms}
                    self._send("conversation.item.truncate", **position)

    def invalidate_replies(self) -> None:
        """Mark all replies for deletion, since a rejected truncation may leave unplayed text."""
        if self._latest_response:
            self._latest_response.matches_playback = False
        for entry in self._entries:
            entry.message_id = None if entry.is_reply else entry.message_id

    def sync_history(self, messages: Sequence[ChatMessage]) -> None:
        """Make the server's conversation match `messages`. No response may be active."""
        self._store_latest_response()
        retained = self._delete_stale_entries(messages)
        previous_item_id, self._entries = "root", []
        for message in messages:
            entry = retained.pop(message.id, None) or _HistoryEntry(message.id)
            input_buffer = self._input_buffer
            if input_buffer and input_buffer.can_commit(message.id):
                input_buffer.commit()
                entry.is_user_audio = True
                self._pending_commits.append(entry)
            elif entry.call_id or not entry.item_ids:
                item = _build_item(message, entry.call_id)
                position = {"previous_item_id": previous_item_id} if retained else {}
                self._send("conversation.item.create", item=item, **position)
                entry.item_ids.append(item["id"])
            entry.content, entry.call_id = message.content, None
            self._entries.append(entry)
            previous_item_id = entry.item_ids[-1] if entry.item_ids else previous_item_id

    def _delete_stale_entries(
        self, messages: Sequence[ChatMessage]
    ) -> dict[str | None, _HistoryEntry]:
        expected_content, input_buffer, retained = {}, self._input_buffer, {}
        for message in messages:
            expected_content[message.id] = message.content
            if input_buffer and input_buffer.can_commit(message.id):
                break  # Committed audio is appended, so no later item may remain.
        for entry in self._entries:
            is_current_turn = input_buffer is not None and input_buffer.turn_id == entry.message_id
            if entry.message_id is None or entry.message_id not in expected_content:
                is_valid = False
            elif input_buffer and is_current_turn:  # Its transcript changes as the user speaks.
                is_valid = input_buffer.is_intact and entry.is_user_audio
            else:
                is_valid = entry.content in (None, expected_content[entry.message_id])
            if is_valid:
                retained[entry.message_id] = entry
                continue
            if input_buffer and is_current_turn:
                input_buffer.is_intact = False
            for item_id in entry.item_ids:
                self._send("conversation.item.delete", item_id=item_id)
        return retained

    def _store_latest_response(self) -> None:
        response, self._latest_response = self._latest_response, None
        if response is None:
            return
        played_entry = _HistoryEntry(response.reply_id, is_reply=True)
        unplayed_entry = _HistoryEntry(None)
        self._entries += [played_entry, unplayed_entry]
        for item in response.items:
            if item.tool_call_id and item.final_payload:
                call_id = item.final_payload["call_id"]
                self._entries.append(_HistoryEntry(item.tool_call_id, [item.id], call_id=call_id))
            else:
                was_played = (
                    response.matches_playback
                    and not item.is_function_call
                    and item.truncated_at_ms != 0
                )
                (played_entry if was_played else unplayed_entry).item_ids.append(item.id)
        played_entry.message_id = played_entry.message_id if played_entry.item_ids else None


def _build_item(message: ChatMessage, call_id: str | None) -> JsonObject:
    item = {"id": generate_id("item")}
    if call_id:
        return item | {
            "type": "function_call_output",
            "call_id": call_id,
            "output": message.content,
        }
    part = {
        "type": "input_text" if message.role == "user" else "output_text",
        "text": message.content,
    }
    return item | {"type": "message", "role": message.role, "content": [part]}
