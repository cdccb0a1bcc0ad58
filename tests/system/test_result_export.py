"""Results are exported whole and in order, however they fall across pages."""

import csv
from itertools import groupby
from operator import itemgetter

import pytest

from cuecard.messages.users import ScenarioResult
from cuecard.store import save_record
from cuecard_prompt.users import queries
from cuecard_prompt.users.results import StoredResult

RESULT_COUNTS = {"p1": 7, "p1-a": 2, "p10": 3, "p2": 1}


@pytest.mark.parametrize("page_size", [1, 3, 1000])
async def test_results_are_grouped_by_user_in_order_of_start_time(cuecard, monkeypatch, page_size):
    monkeypatch.setattr(queries, "PAGE_SIZE", page_size)
    expected = []
    for user, result_count in RESULT_COUNTS.items():
        for index in range(result_count):
            result = ScenarioResult(
                user=user,
                scenario="quiz",
                run=f"run_{9 - index}",
                started_at=index,
                updated_at=index,
                status="completed",
                stage=None,
                right=index,
            )
            await save_record(
                cuecard.runtime.store, f"{user}:{result.run}", StoredResult(result=result)
            )
            expected.append((user, index))
    for query, expected_rows in (("", expected), ("?user=p1", expected[:7]), ("?user=none", [])):
        rows = csv.DictReader((await cuecard.http.get(f"/v1/results.csv{query}")).iter_lines())
        groups = [
            [(user, int(row["right"])) for row in group]
            for user, group in groupby(rows, itemgetter("user"))
        ]
        assert sorted(groups) == [list(group) for _, group in groupby(expected_rows, itemgetter(0))]
        results = (await cuecard.http.get(f"/v1/results{query}")).json()
        assert [(result["user"], result["right"]) for result in results] == expected_rows


async def test_a_record_in_a_newer_format_is_an_error_and_not_a_missing_record(cuecard):
    await cuecard.runtime.store.put("person:ana", b'{"format":99,"value":{}}')
    response = await cuecard.http.get("/v1/users/ana")
    assert response.status_code == 500
    assert "format 99" in response.json()["detail"]
    assert (await cuecard.http.get("/v1/users/bo")).status_code == 404
