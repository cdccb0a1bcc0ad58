"""Messages that read and write the user profiles and results that `prompt` stores."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from cuecard.ids import Id
from cuecard.messages.alerts import Alert
from cuecard.messages.base import EmptyResponse, Payload, Request
from cuecard.messages.preconditions import Precondition
from cuecard.schema.base import Phrase, Phrases, StrictModel

IdentityStatus = Literal["signed_in", "seen", "asked", "unconfirmed", "confirmed", "denied"]
"""How certain a user's identity is. All but `signed_in` begin with face recognition."""


class Profile(StrictModel):
    """The settings that an operator has entered for one user."""

    name: Phrase | None = None
    """The user's name, which templates read as `user.name`."""
    biography: Annotated[str, StringConstraints(max_length=1000)] = ""
    constraints: list[Phrase] = Field([], max_length=20)
    """Instructions that are added to the agent's rules in the LLM prompt."""
    never_say: Phrases = []
    """Phrases that the guard blocks in every scenario."""
    scenario: Id | None = None
    """The user's default scenario, used when the client specifies none."""


class Score(Payload):
    """Counts a user's results in one run of a scenario."""

    right: int = 0
    """The number of exercises solved."""
    missed: int = 0
    """The number of exercises whose attempts ran out."""
    attempts: int = 0
    """The number of answers that were graded."""
    hints: int = 0


class ScenarioResult(Score):
    """Records one run of a scenario that has stages."""

    user: Id
    scenario: Id
    run: Id
    started_at: float
    updated_at: float
    status: Literal["in_progress", "stopped", "completed"]
    stage: str | None


class UserView(Payload):
    """Describes a user's profile, summary and unfinished scenarios."""

    user: Id
    profile: Profile
    revision: str
    """The profile's revision. It also differs between two users who have had the same id."""
    summary: str
    """The summary of the user's earlier visits."""
    unfinished: dict[str, str | None]
    """The stage that the user has reached in each unfinished scenario."""


class SaveProfile(Request[UserView]):
    """`web` asks `prompt` to replace a profile, and to apply it to live sessions."""

    topic = "cuecard.prompt.profile"
    response_type = UserView

    user: Id
    profile: Profile
    precondition: Precondition = Precondition()


class ValidateProfile(Request[EmptyResponse]):
    """`web` asks `prompt` to validate a `SaveProfile` request without applying it."""

    topic = "cuecard.prompt.check-profile"
    response_type = EmptyResponse

    write: SaveProfile


class DescribeUser(Request[UserView]):
    """`web` asks `prompt` for a user's profile, summary and progress."""

    topic = "cuecard.prompt.describe-user"
    response_type = UserView

    user: Id


class GetOrCreateUser(Request[UserView]):
    """`web` asks `prompt` for a user, who is created if they do not exist."""

    topic = "cuecard.prompt.get-or-create-user"
    response_type = UserView

    user: Id


class DeletionResult(Payload):
    """Reports whether there was any data to delete."""

    had_data: bool


class DeleteUser(Request[DeletionResult]):
    """`web` asks `prompt` to end a user's visits and delete all of their data."""

    topic = "cuecard.prompt.delete-user"
    response_type = DeletionResult

    user: Id
    erasure: Id
    """The id of the erasure. Once it is complete, this request deletes nothing."""


class UserIdPage(Payload):
    """Holds one page of user ids."""

    users: list[Id]


class ListUsers(Request[UserIdPage]):
    """`web` asks `prompt` for a page of user ids, in order."""

    topic = "cuecard.prompt.list-users"
    response_type = UserIdPage

    after: str = ""


class UserSummary(Payload):
    """Identifies a user in search results."""

    user: Id
    name: str | None


class UserPage(Payload):
    """Holds one page of user search results."""

    users: list[UserSummary]
    has_more: bool


class SearchUsers(Request[UserPage]):
    """`web` asks `prompt` for the users whose id or name has each word of a query."""

    topic = "cuecard.prompt.search-users"
    response_type = UserPage

    query: str
    after: str
    """The last id of the previous page."""
    limit: int


class ResultPage(Payload):
    """Holds one page of scenario results."""

    results: list[ScenarioResult]
    cursor: str | None
    """The `after` of the next page, or None if this is the last."""


class ListResults(Request[ResultPage]):
    """`web` asks `prompt` for a page of results, in order of user and run."""

    topic = "cuecard.prompt.results"
    response_type = ResultPage

    user: Id | None
    after: str = ""
    """The cursor of the previous page."""


class UserExport(UserView):
    """Holds all the data that `prompt` has on a user, except for their results."""

    progress: dict[str, Any]
    """The user's progress in each scenario, including its variables."""
    unsummarised: list[str]
    alerts: list[Alert]
    live_visits: list[Any]


class ExportUser(Request[UserExport]):
    """`web` asks `prompt` for all of a user's data, except for their results."""

    topic = "cuecard.prompt.export"
    response_type = UserExport

    user: Id
