"""A user who waits silently for a tool gets its outcome, even if a message or a write is lost."""

import json

import pytest

from cuecard.errors import UnavailableError
from cuecard.messages.cues import CueAvailable
from cuecard.messages.tools import ReportToolOutcome
from cuecard_gateway.turns import prompt_client
from cuecard_tools.executor import CallRecord
from loadtests.faults.booking_tool import BOOKED_LINE, build_booking_scenario, serve_booking_tool
from tests.support.client import connect


@pytest.mark.parametrize(
    ("lost_part", "needs_reconciliation"),
    [(None, False), ("outcome write", False), ("every report", True), ("notification", True)],
)
async def test_a_tool_outcome_reaches_a_silent_user(
    start_cuecard, enter_context, tmp_path, monkeypatch, lost_part, needs_reconciliation
):
    monkeypatch.setattr(
        prompt_client, "RECONCILE_DELAY_SECONDS", 0.1 if needs_reconciliation else 10**6
    )
    bookings = await enter_context(serve_booking_tool())
    (file := tmp_path / "tools.yaml").write_text(json.dumps(bookings.tools_config))
    cuecard = await start_cuecard(tools_file=file)
    bus, store, failed_names = cuecard.runtime.bus, cuecard.runtime.store, []

    def inject_fault(target, method_name, prefix, *, raises, is_repeated=False):
        method = getattr(target, method_name)

        async def call_or_fail(name, *arguments, **options):
            if not name.startswith(prefix) or (failed_names and not is_repeated):
                return await method(name, *arguments, **options)
            failed_names.append(name)
            if not raises:
                return None
            raise UnavailableError("injected fault")

        monkeypatch.setattr(target, method_name, call_or_fail)

    async with connect(cuecard.url, output="text") as client:
        change = {"session": client.session, "scenario": build_booking_scenario("ana")}
        await cuecard.http.post("/v1/scenario-changes", json=change)
        await client.wait_for_reply()
        await bookings.request_received["ana"].wait()
        match lost_part:
            case "outcome write":
                inject_fault(store, "put", CallRecord.build_key(""), raises=True)
            case "every report":
                inject_fault(bus, "request", ReportToolOutcome.topic, raises=True, is_repeated=True)
            case "notification":
                subject = CueAvailable(session=client.session).subject
                inject_fault(bus, "publish", subject, raises=False)
        bookings.response_allowed["ana"].set()
        assert BOOKED_LINE in await client.wait_for_reply()
    assert bool(failed_names) == bool(lost_part)
    assert bookings.request_counts == {"ana": 1}
