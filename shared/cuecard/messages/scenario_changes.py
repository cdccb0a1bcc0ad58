"""Messages that let an operator change the scenario of live sessions, and propagate the change."""

from typing import Annotated, Self

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    model_validator,
)

from cuecard.ids import Id, validate_id
from cuecard.messages.base import EmptyResponse, Message, Payload, Request, SessionMessage
from cuecard.schema.base import Value
from cuecard.schema.scenario import Scenario

ALL_SESSIONS = "*"
MAX_CHANGE_BYTES = 64 * 1024

NameOrScenario = Annotated[
    Annotated[Id, Tag("<name>")] | Annotated[Scenario, Tag("<inline>")],
    Discriminator(lambda value: "<name>" if isinstance(value, str) else "<inline>"),
]
Variables = dict[Id, Value]


class ChangeTarget(Payload):
    """Selects the sessions that a change applies to. The response repeats these fields."""

    id: str | None = Field(None, max_length=100)
    """An optional correlation id that you choose, to match the response to your request."""
    session: str | None = None
    """A session's id, or `*` for all that are live when the change is published."""
    user: str | None = None
    """Selects every live session of this user."""
    device: str | None = None
    """Selects every live session of this kiosk."""
    group: str | None = None
    """Selects every live session of the kiosks in this group."""

    @property
    def selectors(self) -> dict[str, str]:
        return self.model_dump(include={"session", "user", "device", "group"}, exclude_none=True)


class ScenarioChange(Message, ChangeTarget):
    """Requests a change for exactly one target. Any client with access may publish it."""

    model_config = ConfigDict(extra="forbid")
    topic = "cuecard.scenario.change"

    scenario: NameOrScenario | None = None
    """A scenario's name, or an inline scenario. If it is omitted, only the variables change."""
    variables: Variables = Field({}, max_length=50)
    """Values for the scenario's variables. Undeclared variables are passed to the LLM."""
    restart: bool = False
    """Start the scenario from the beginning, even if there is saved progress to resume."""

    @model_validator(mode="after")
    def _validate_target(self) -> Self:
        if len(self.selectors) != 1:
            raise ValueError("give exactly one of 'session', 'user', 'device' and 'group'")
        if self.session != ALL_SESSIONS:
            validate_id(*self.selectors.values())
        if self.scenario is None and (self.restart or not self.variables):
            raise ValueError("give a 'scenario', or 'variables' to set in the one that is running")
        return self


class ScenarioChanged(Message, ChangeTarget):
    """Confirms a change. No later reply in these sessions follows the old scenario."""

    topic = "cuecard.scenario.changed"

    scenario: Id | None
    sessions: list[Id]
    """The sessions to which the change was applied."""


class ScenarioRejected(Message, ChangeTarget):
    """Reports that a change was rejected, and that nothing has changed."""

    topic = "cuecard.scenario.rejected"

    reason: str


class ScenarioSwitched(SessionMessage, Request[EmptyResponse]):
    """`prompt` invalidates a session's older cues. `ScenarioChanged` waits for the response."""

    sender, to, kind = "prompt", "gateway", "scenario_switched"
    response_type = EmptyResponse

    greets: bool


class ScenarioStarted(SessionMessage):
    """Tells `web` which scenario is running, so that the client can display it."""

    sender, to, kind = "prompt", "web", "scenario_started"

    scenario: Id
    greets: bool
    takes_tasks: bool = False
    """The scenario passes requests to a robot."""
