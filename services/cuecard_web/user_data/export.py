"""Exports one user's data from every service."""

from collections.abc import AsyncIterator
from operator import attrgetter

from cuecard.bus import Bus
from cuecard.bus.rpc import send_request
from cuecard.messages.users import ExportUser, ListResults, ScenarioResult
from cuecard.messages.users import UserExport as PromptExport
from cuecard.messages.vision import DescribeFaces, EnrolledFaces
from cuecard.runtime.context import Runtime
from cuecard_web.auth.sign_in_codes import SignInCodeRepository
from cuecard_web.auth.tokens import CredentialRepository
from cuecard_web.resources import GrantResource


class PersonExport(PromptExport):
    """All of the data that is stored on one user."""

    results: list[ScenarioResult]
    faces: EnrolledFaces
    tokens: list[GrantResource]
    has_code: bool


async def export_user_data(runtime: Runtime, user: str) -> PersonExport:
    grants = await CredentialRepository(runtime).list_for_user(user)
    return PersonExport(
        **dict(await send_request(runtime.bus, ExportUser(user=user))),
        results=await fetch_results(runtime.bus, user),
        faces=await send_request(runtime.bus, DescribeFaces(user=user)),
        tokens=list(map(GrantResource.model_validate, grants)),
        has_code=await SignInCodeRepository(runtime.store).has_code(user),
    )


async def fetch_results(bus: Bus, user: str | None) -> list[ScenarioResult]:
    results = [result async for page in fetch_result_pages(bus, user) for result in page]
    return sorted(results, key=attrgetter("user"))


async def fetch_result_pages(bus: Bus, user: str | None) -> AsyncIterator[list[ScenarioResult]]:
    """Yield at least one page. Each user's results are together, in order of start time."""
    results: list[ScenarioResult] = []
    cursor: str | None = ""
    while cursor is not None:
        page = await send_request(bus, ListResults(user=user, after=cursor))
        cursor = page.cursor
        results = sorted(results + page.results, key=attrgetter("user", "started_at"))
        unfinished_user = cursor and cursor.partition(":")[0]
        yield [result for result in results if result.user != unfinished_user]
        results = [result for result in results if result.user == unfinished_user]
