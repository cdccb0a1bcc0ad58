"""Fuzzes every REST operation with Schemathesis, and expects no server error."""

import asyncio
from collections import Counter

import pytest
import schemathesis
from hypothesis import Phase, given
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error

from tests.support.client import connect
from tests.support.hypothesis_settings import build_seeded_settings
from tests.support.robots import FETCH_PLAN, RobotRestClient, write_home_world


def fuzz_operation(operation, url, existing_ids):
    """Substitute `existing_ids` in some cases, since most would otherwise end in a 404."""
    statuses = Counter()
    cases = st.one_of(*(operation.as_strategy(generation_mode=mode) for mode in GenerationMode))

    # The server has state, so a case cannot be shrunk.
    @build_seeded_settings(8, phases=[Phase.generate])
    @given(cases, st.integers(0, 3))
    def check_case(case, swap):
        for name in case.path_parameters or ():
            if swap < 2 and name in existing_ids:
                case.path_parameters[name] = existing_ids[name]
        if swap < 2 and operation.path == "/v1/scenario-changes" and isinstance(case.body, dict):
            target = dict.fromkeys(["user", "device", "group"]) | {
                "session": existing_ids["session"]
            }
            case.body |= target | {"scenario": existing_ids["name"]}
        response = case.call(base_url=url, timeout=60)
        statuses[response.status_code] += 1
        case.validate_response(response, checks=[not_a_server_error])

    check_case()
    return statuses


@pytest.mark.filterwarnings("ignore:Do not use the `random` module")  # Schemathesis does.
async def test_no_request_gets_a_server_error(start_cuecard, enter_context, tmp_path, face_model):
    cuecard = await start_cuecard(worlds_dir=write_home_world(tmp_path), face_model=face_model)
    client = await enter_context(connect(cuecard.url, "math-tutor", output="text"))
    await client.wait_for_reply()
    await cuecard.http.put("/v1/users/ana", json={"name": "Ana"})
    await RobotRestClient(cuecard.http).plan_task("a", FETCH_PLAN)
    existing_ids = {
        "session": client.session,
        "user": "ana",
        "name": "math-tutor",
        "robot": "home",
        "task": "a",
    }
    schema = schemathesis.openapi.from_dict((await cuecard.http.get("/v1/openapi.json")).json())
    operations = [operation.ok() for operation in schema.get_all_operations()]
    assert len(operations) == sum(map(len, schema.raw_schema["paths"].values()))
    # DELETE operations run last, so that the other operations still find the resources.
    for operation in sorted(operations, key=lambda operation: operation.method.upper() == "DELETE"):
        statuses = await asyncio.to_thread(fuzz_operation, operation, cuecard.url, existing_ids)
        print(operation.label, dict(statuses))


@pytest.mark.parametrize(
    ("method", "path"),
    [("POST", "scenario-changes"), ("POST", "sessions/s/visits"), ("PUT", "users/ana")],
)
async def test_a_lone_surrogate_is_a_client_error(cuecard, method, path):
    body = r'{"\ud800": 1, "session": "s", "scenario": {"greeting": {"\ud800": 1}}}'
    headers = {"Content-Type": "application/json"}
    response = await cuecard.http.request(method, f"/v1/{path}", content=body, headers=headers)
    assert response.status_code == 422


async def test_json_with_a_form_content_type_gets_415(cuecard):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}  # As `curl -d` sends it.
    body = '{"session": "*", "scenario": "storytelling"}'
    response = await cuecard.http.post("/v1/scenario-changes", content=body, headers=headers)
    assert response.status_code == 415
    assert "Content-Type: application/json" in response.json()["detail"]
