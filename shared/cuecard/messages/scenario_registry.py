"""Messages that read the scenario registry, and manage the scenarios stored through the API."""

from typing import Literal

from cuecard.ids import Id
from cuecard.messages.base import EmptyResponse, Payload, Request
from cuecard.messages.preconditions import Precondition
from cuecard.schema.scenario import Scenario

ScenarioSource = Literal["stored", "folder", "bundled"]


class RegistryEntry(Payload):
    """Describes one named scenario in the registry."""

    name: Id
    source: ScenarioSource
    """The first of `stored`, `folder` and `bundled` that has the name."""
    version: int | None = None
    """The version in use, for a stored scenario."""
    hides: list[ScenarioSource] = []
    """The other sources that have the name, which `source` shadows."""


class ScenarioList(Payload):
    """Lists the scenarios in the registry."""

    default: str
    scenarios: list[RegistryEntry]
    problems: list[str]
    """An error message for each file that cannot be used."""


class ListScenarios(Request[ScenarioList]):
    """`web` asks `prompt` for the scenarios in the registry."""

    topic = "cuecard.prompt.scenarios"
    response_type = ScenarioList


class ScenarioResponse(Payload):
    """Holds one parsed scenario."""

    scenario: Scenario


class GetScenario(Request[ScenarioResponse]):
    """`web` asks `prompt` for one scenario by name."""

    topic = "cuecard.prompt.scenario"
    response_type = ScenarioResponse

    name: Id


class ScenarioSourceText(Payload):
    """Holds the source text of a scenario."""

    text: str
    version: int | None = None
    """The version in use, for a stored scenario."""


class GetScenarioSource(Request[ScenarioSourceText]):
    """`web` asks `prompt` for the source text of a scenario in the registry."""

    topic = "cuecard.prompt.source"
    response_type = ScenarioSourceText

    name: Id


class ScenarioValidationResult(Payload):
    """Holds either the parsed scenario or its validation error."""

    scenario: Scenario | None = None
    problem: str | None = None


class ValidateScenario(Request[ScenarioValidationResult]):
    """`web` asks `prompt` to validate a scenario without storing it."""

    topic = "cuecard.prompt.check"
    response_type = ScenarioValidationResult

    text: str


class ScenarioVersion(Payload):
    """Identifies one version of a stored scenario."""

    version: int
    stored_at: float


class StoreScenario(Request[ScenarioVersion]):
    """`web` asks `prompt` to validate a scenario and store it as the newest version."""

    topic = "cuecard.prompt.store"
    response_type = ScenarioVersion

    name: Id
    text: str
    """The scenario as YAML or JSON."""
    precondition: Precondition = Precondition()
    """The precondition on the stored version that is in use."""


class WithdrawScenario(Request[EmptyResponse]):
    """`web` asks `prompt` to take a stored scenario out of use. Its versions are retained."""

    topic = "cuecard.prompt.withdraw"
    response_type = EmptyResponse

    name: Id


class ScenarioNames(Payload):
    """Lists scenarios by name."""

    names: list[Id]


class ListWithdrawnScenarios(Request[ScenarioNames]):
    """`web` asks `prompt` for the scenarios that have stored versions, none of them in use."""

    topic = "cuecard.prompt.withdrawn"
    response_type = ScenarioNames


class ScenarioVersionList(Payload):
    """Lists the versions of a stored scenario."""

    versions: list[ScenarioVersion]


class ListScenarioVersions(Request[ScenarioVersionList]):
    """`web` asks `prompt` for the versions of a stored scenario."""

    topic = "cuecard.prompt.versions"
    response_type = ScenarioVersionList

    name: Id


class ScenarioVersionText(ScenarioVersion):
    """Holds the source text of one stored version."""

    text: str


class GetScenarioVersion(Request[ScenarioVersionText]):
    """`web` asks `prompt` for the source text of one stored version."""

    topic = "cuecard.prompt.version"
    response_type = ScenarioVersionText

    name: Id
    version: int
