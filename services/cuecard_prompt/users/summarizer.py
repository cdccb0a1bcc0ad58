"""Summarizes users' messages in the background, outside any turn."""

import re
from contextlib import suppress
from typing import NoReturn

from cuecard.bus.rpc import send_request
from cuecard.cluster.lease import Lease
from cuecard.errors import CuecardError
from cuecard.messages.tools import ChatMessage, RequestCompletion
from cuecard.observability.logging import log
from cuecard.runtime.context import Runtime
from cuecard.store import load_record
from cuecard_prompt.context.builder import select_recent_messages
from cuecard_prompt.context.token_estimator import truncate_to_last_tokens
from cuecard_prompt.users.repository import SummaryDue, UserRecord, UserRepository
from cuecard_prompt.users.summary_notes import extract_quotes, merge_notes

RETRY_INTERVAL_SECONDS = 30
COMPLETION_TIMEOUT_SECONDS = 300
MAX_BATCH_TOKENS = 256
MAX_NOTE_TOKENS = 60
SYSTEM_PROMPT = (
    "You take notes on a conversation. Never answer what the person says. In one or two short "
    "sentences, note what they told you about themselves and which topics came up."
)
# Without examples, a small LLM answers the user instead of taking notes.
FEW_SHOT_EXAMPLES = {
    '"Grandad has a boat." "How deep is the sea?" "That is cool."': (
        "Their grandad has a boat. They asked about the sea."
    ),
    '"Who wrote Hamlet?"': "They asked about Hamlet.",
}


class Summarizer:
    """Merges each user's queued messages into their summary, under a per-user lease."""

    def __init__(self, runtime: Runtime, users: UserRepository) -> None:
        self._runtime = runtime
        self._users = users

    async def run(self) -> NoReturn:
        """Process the queue. It is stored, so a restart or an LLM outage only delays it."""
        with self._runtime.store.watch(SummaryDue.build_key("")) as watch:
            while True:
                with suppress(CuecardError):
                    for user in await SummaryDue.list_names(self._runtime.store):
                        await self._summarize_with_lease(user)
                await watch.wait(RETRY_INTERVAL_SECONDS)

    async def _summarize_with_lease(self, user: str) -> None:
        if lease := await Lease.acquire(self._runtime.store, f"summary:{user}"):
            try:
                await lease.run_and_release(self._summarize_user(user))
            except CuecardError as error:
                log.warning("summary deferred", cause=str(error))

    async def _summarize_user(self, user: str) -> None:
        store = self._runtime.store
        due_entry = await store.get(SummaryDue.build_key(user))
        while (record := await load_record(store, UserRecord, user)) and record.unsummarised:
            await self._summarize_batch(record)
        if due_entry:
            await store.delete(SummaryDue.build_key(user), expect=due_entry.revision)

    async def _summarize_batch(self, record: UserRecord) -> None:
        queued_messages = record.unsummarised
        batch = queued_messages[
            : max(1, len(select_recent_messages(queued_messages[::-1], MAX_BATCH_TOKENS)))
        ]
        notes, remaining_sentences = extract_quotes(message.text for message in batch)
        if remaining_sentences:
            notes.append(await self._generate_note(remaining_sentences))
        max_tokens = self._runtime.settings.prompt_tokens // 10

        def merge_batch(current: UserRecord) -> dict[str, object]:
            remaining_messages = [
                message for message in current.unsummarised if message not in batch
            ]
            return {
                "unsummarised": remaining_messages,
                "summary": merge_notes(current.summary, notes, max_tokens),
            }

        await self._users.update_user(record.snapshot, merge_batch)

    async def _generate_note(self, sentences: list[str]) -> str:
        messages = [ChatMessage(role="system", content=SYSTEM_PROMPT)]
        for user_text, note in FEW_SHOT_EXAMPLES.items():
            messages += [
                _build_user_message(user_text),
                ChatMessage(role="assistant", content=note),
            ]
        quoted = " ".join(f'"{sentence}"' for sentence in sentences)
        messages.append(_build_user_message(truncate_to_last_tokens(quoted, 2 * MAX_BATCH_TOKENS)))
        request = RequestCompletion(
            messages=messages, max_tokens=MAX_NOTE_TOKENS, seconds=COMPLETION_TIMEOUT_SECONDS
        )
        text = " ".join(
            (
                await send_request(self._runtime.bus, request, COMPLETION_TIMEOUT_SECONDS)
            ).text.split()
        )
        # Drop a sentence truncated by the token limit.
        return re.sub(r"(?<=[.!?]) [^.!?]*$", "", text)


def _build_user_message(user_text: str) -> ChatMessage:
    return ChatMessage(role="user", content=f"The person said: {user_text}\nWrite your notes.")
