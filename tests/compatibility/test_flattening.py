"""The comparison accepts additions and reports each kind of breaking change."""

import pytest
from pydantic import create_model

from tests.compatibility.flattening import find_incompatibilities, flatten_schema

FIELDS = {"name": (str, ...), "count": (int, 1)}


def compare_fields(fields, *, is_input=True):
    def flatten_model(class_name, model_fields):
        parent = create_model("Parent", item=(create_model(class_name, **model_fields), ...))
        return flatten_schema(parent.model_json_schema(), "body", is_input=is_input)

    return find_incompatibilities(flatten_model("Old", FIELDS), flatten_model("New", fields))


@pytest.mark.parametrize(
    "fields", [FIELDS, FIELDS | {"note": (str, "")}, FIELDS | {"count": (int | None, 1)}]
)
def test_a_renamed_class_or_a_wider_input_is_compatible(fields):
    assert compare_fields(fields) == []


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"name": (str, ...), "total": (int, 1)}, "removed or changed: body.item.count: integer"),
        (FIELDS | {"name": (int, ...)}, "removed or changed: body.item.name: string"),
        (FIELDS | {"count": (int, 2)}, "removed or changed: body.item.count: default 1"),
        (FIELDS | {"note": (str, ...)}, "newly required: body.item: requires note"),
    ],
)
def test_a_breaking_change_to_an_input_is_reported(fields, expected):
    assert expected in compare_fields(fields)


def test_an_output_that_becomes_nullable_is_reported():
    incompatibilities = compare_fields(FIELDS | {"count": (int | None, 1)}, is_input=False)
    assert incompatibilities == ["removed or changed: body.item.count: integer"]
