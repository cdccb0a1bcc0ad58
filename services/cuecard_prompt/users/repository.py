"""Stores each user's profile, summary, progress and results across visits."""

from collections.abc import Callable, Sequence

from cuecard.clock import SYSTEM_CLOCK, Clock
from cuecard.errors import NotFoundError
from cuecard.ids import generate_id
from cuecard.messages.sessions import HistoryMessage
from cuecard.messages.tools import ToolCall
from cuecard.messages.users import (
    DescribeUser,
    GetOrCreateUser,
    Profile,
    SaveProfile,
    UserView,
)
from cuecard.store import Record, Store, load_record, save_record
from cuecard_prompt.conversation.state import Conversation, UserSnapshot
from cuecard_prompt.engine.progress import Progress
from cuecard_prompt.users.results import ResultRepository

MAX_UNSUMMARIZED_MESSAGES = 200
MIN_WORDS_TO_SUMMARIZE = 3


class UserRecord(Record):
    """The stored profile, summary and scenario progress of one user."""

    kind = "person"

    user: str
    generation: str
    profile: Profile = Profile()
    profile_version: int = 0
    summary: str = ""
    unsummarised: list[HistoryMessage] = []
    spoke_at: float | None = None
    progress: dict[str, Progress] = {}

    @property
    def profile_revision(self) -> str:
        """The profile's revision, which progress and summary updates do not change."""
        return f"{self.generation}.{self.profile_version}"

    @property
    def snapshot(self) -> UserSnapshot:
        return UserSnapshot.model_validate(self, from_attributes=True)

    @property
    def unfinished_progress(self) -> dict[str, Progress]:
        return {name: progress for name, progress in self.progress.items() if progress.stage}

    def build_view(self) -> UserView:
        stages = {name: progress.stage for name, progress in self.unfinished_progress.items()}
        return UserView(
            user=self.user,
            profile=self.profile,
            revision=self.profile_revision,
            summary=self.summary,
            unfinished=stages,
        )


class SummaryDue(Record):
    """Marks a user who has messages that are not yet in their summary."""

    kind = "summary-due"

    mark: str


class UserRepository:
    """Creates, updates and deletes user records by compare-and-set."""

    def __init__(self, store: Store, clock: Clock = SYSTEM_CLOCK) -> None:
        self._clock = clock
        self._store = store
        self.results = ResultRepository(store)

    async def get_or_create_user(self, user: str) -> UserRecord:
        while (record := await load_record(self._store, UserRecord, user)) is None:
            await save_record(self._store, user, UserRecord(user=user, generation=generate_id("g")))
        return record

    async def find_user(self, user: str) -> UserRecord | None:
        return await load_record(self._store, UserRecord, user)

    async def require_user(self, user: str) -> UserRecord:
        if (record := await self.find_user(user)) is None:
            raise NotFoundError(f"Nothing is known of a user '{user}'")
        return record

    async def load_for_write(self, request: SaveProfile) -> UserRecord:
        """Return the user's record, or a new one, if the request's precondition holds."""
        record = await self.find_user(request.user)
        revision = record.profile_revision if record else None
        request.precondition.check_revision(revision, f"The profile of '{request.user}'")
        return record or UserRecord(user=request.user, generation=generate_id("g"))

    async def save_profile(self, request: SaveProfile) -> UserRecord:
        while True:
            record = await self.load_for_write(request)
            record.profile_version += record.profile != request.profile
            record.profile = request.profile
            if await save_record(self._store, request.user, record):
                return record

    async def describe_user(self, request: DescribeUser) -> UserView:
        return (await self.require_user(request.user)).build_view()

    async def register_user(self, request: GetOrCreateUser) -> UserView:
        return (await self.get_or_create_user(request.user)).build_view()

    async def list_pending_calls(self, user: str) -> list[ToolCall]:
        record = await self.find_user(user)
        return (
            [progress.call for progress in record.progress.values() if progress.call]
            if record
            else []
        )

    async def delete_user(self, user: str) -> None:
        await self._store.delete(UserRecord.build_key(user))
        await self._store.delete(SummaryDue.build_key(user))
        await self.results.delete_all(user)

    async def update_user(
        self, snapshot: UserSnapshot, get_updates: Callable[[UserRecord], dict[str, object]]
    ) -> UserRecord | None:
        """Apply `get_updates`. Return None if the user is unverified or has been deleted."""
        while snapshot.is_verified:
            if (record := await self._load_same_generation(snapshot)) is None:
                return None
            fields = get_updates(record)
            updated = record.model_copy(update=fields)
            if not fields or await save_record(self._store, snapshot.user, updated):
                return updated
        return None

    async def save_progress(self, state: Conversation) -> None:
        """Save the run's result, then its progress for resuming. Repeating a call is safe."""
        snapshot, progress, name = state.person, state.progress, state.scenario.name
        if not (snapshot and snapshot.is_verified and state.scenario.stages and progress.versions):
            return
        if not await self._load_same_generation(snapshot):
            return
        saved = await self.results.save(snapshot.user, name, progress, state.visit.id)
        if saved is None:
            return
        # A finished run keeps its revision, so that a stale copy cannot restore it.
        resume_progress = (
            progress if state.is_resumable else Progress(updated_at=progress.updated_at)
        )
        resume_progress = resume_progress.model_copy(
            update={"result_id": saved.result_id, "result_revision": saved.revision}
        )

        def update_if_newer(record: UserRecord) -> dict[str, object]:
            stored = record.progress.get(name, Progress())
            is_other_run = stored.result_id not in (None, saved.result_id)
            is_newer = saved.revision > stored.result_revision
            if state.run.inline or not is_newer or (is_other_run and not progress.is_attended):
                return {}
            return {"progress": record.progress | {name: resume_progress}}

        if not await self.update_user(snapshot, update_if_newer):  # The user was deleted meanwhile.
            await self.results.delete(snapshot.user, saved.result_id)

    async def queue_for_summary(
        self, snapshot: UserSnapshot | None, messages: Sequence[HistoryMessage]
    ) -> None:
        """Queue only the user's messages, since the LLM's may be hallucinated."""
        user_messages = [
            message
            for message in messages
            if message.role == "user"
            and not message.in_exercise
            and len(message.text.split()) >= MIN_WORDS_TO_SUMMARIZE
        ]

        def append_messages(record: UserRecord) -> dict[str, object]:
            new_messages = [
                message for message in user_messages if message not in record.unsummarised
            ]
            queued_messages = [*record.unsummarised, *new_messages][-MAX_UNSUMMARIZED_MESSAGES:]
            return {"unsummarised": queued_messages, "spoke_at": self._clock.now()}

        if snapshot and user_messages and await self.update_user(snapshot, append_messages):
            await self._store.put(
                SummaryDue.build_key(snapshot.user), SummaryDue(mark=generate_id("m")).encode()
            )

    async def _load_same_generation(self, snapshot: UserSnapshot) -> UserRecord | None:
        record = await self.find_user(snapshot.user)
        return record if record and record.generation == snapshot.generation else None
