"""Pins the stored form of the robot's records, which embed the models of the bus and REST API."""

from pathlib import Path

from cuecard_robot.control.records import RobotRecord, TaskRecord
from tests.compatibility.flattening import flatten_schema

SNAPSHOT_PATH = Path(__file__).with_name("stored_records.txt")


def flatten_records():
    for record_type in (RobotRecord, TaskRecord):
        path = f"{record_type.kind}@{record_type.format}"
        yield from flatten_schema(record_type.model_json_schema(), path, is_input=False)


def test_a_change_to_a_message_does_not_silently_change_the_stored_form():
    """If this fails, raise the record's `format`, add a migration and update the snapshot."""
    assert sorted(flatten_records()) == SNAPSHOT_PATH.read_text().splitlines()
