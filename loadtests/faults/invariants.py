"""The result of an experiment, and the invariants that all experiments check."""

from dataclasses import dataclass, field

from loadtests.faults.deployment import Deployment, wait_until
from testkit.clients.conversation_client import ConversationClient


@dataclass
class ExperimentResult:
    """The measurements and invariant violations of one experiment."""

    seconds: float | None = None
    """The time until the conversation resumed."""
    silence_seconds: float | None = None
    """The time until the client received any audio, if that is measured separately."""
    measurements: dict[str, object] = field(default_factory=dict)
    violations: list[str] = field(default_factory=list)

    def require(self, condition: object, message: str) -> None:
        if not condition:
            self.violations.append(message)


async def check_history(
    deployment: Deployment, client: ConversationClient, result: ExperimentResult
) -> None:
    """Check that all completed turns are stored in order, and that no text turn is duplicated."""
    expected = [
        message
        for exchange in client.completed_exchanges
        for message in (("user", exchange.user_text), ("assistant", exchange.reply))
    ]
    stored: list[tuple[str, str | None]] = []

    async def is_history_complete() -> bool:
        history = (await deployment.send_request("GET", f"/sessions/{client.session_id}"))[
            "history"
        ]
        stored[:] = [(message["role"], message["text"]) for message in history]
        remaining = iter(stored)
        return all(message in remaining for message in expected)

    result.require(
        await wait_until(is_history_complete), f"expected history {expected}, but found {stored}"
    )
    typed_texts = [text for _, text in stored if text and text.startswith("Typed")]
    result.require(len(typed_texts) == len(set(typed_texts)), f"a turn is stored twice in {stored}")


async def check_enrollments(deployment: Deployment, result: ExperimentResult) -> None:
    for user in deployment.enrolled:
        export = await deployment.send_request("GET", f"/users/{user}/export")
        result.require(export["faces"]["enrolments"], f"the enrollment of {user} is lost")
