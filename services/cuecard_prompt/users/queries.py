"""Lists users and their results in pages."""

from pydantic import AliasPath, BaseModel, Field

from cuecard.messages.users import (
    ListResults,
    ListUsers,
    ResultPage,
    SearchUsers,
    UserIdPage,
    UserPage,
    UserSummary,
)
from cuecard.store import Store, load_records
from cuecard.store.records import read_entries
from cuecard_prompt.users.repository import UserRecord
from cuecard_prompt.users.results import StoredResult

PAGE_SIZE = 1000


class _UserProjection(BaseModel):
    """The searched field of a `UserRecord`, read without building the rest."""

    name: str | None = Field(None, validation_alias=AliasPath("value", "profile", "name"))


async def list_user_ids(store: Store, request: ListUsers) -> UserIdPage:
    return UserIdPage(users=await UserRecord.list_names(store, "", request.after, PAGE_SIZE))


async def search_users(store: Store, request: SearchUsers) -> UserPage:
    terms, matches, after = request.query.casefold().split(), list[UserSummary](), request.after
    while users := await UserRecord.list_names(store, "", after, PAGE_SIZE):
        async for user, entry in read_entries(store, UserRecord, users):
            name = _UserProjection.model_validate_json(entry.data).name
            text = f"{user} {name or ''}".casefold()
            if all(term in text for term in terms):
                if len(matches) == request.limit:
                    return UserPage(users=matches, has_more=True)
                matches.append(UserSummary(user=user, name=name))
        after = users[-1]
    return UserPage(users=matches, has_more=False)


async def list_results(store: Store, request: ListResults) -> ResultPage:
    prefix = f"{request.user}:" if request.user else ""
    names = await StoredResult.list_names(store, prefix, request.after, PAGE_SIZE)
    return ResultPage(
        results=[stored.result for stored in await load_records(store, StoredResult, names)],
        cursor=names[-1] if len(names) == PAGE_SIZE else None,
    )
