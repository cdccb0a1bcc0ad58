"""Each public interface is a compatible superset of its snapshot.

The snapshots are the sorted output of the same functions on commit 9f25e4b.
"""

from pathlib import Path

import pytest

from tests.compatibility import declared_surfaces, served_surfaces, websocket_capture
from tests.compatibility.flattening import find_incompatibilities
from tests.support.robots import write_home_world

SNAPSHOT_DIRECTORY = Path(__file__).parent / "snapshots"
DECLARED_SURFACES = {
    "alert_rules": declared_surfaces.flatten_alert_rules,
    "cli": declared_surfaces.flatten_cli,
    "locale_keys": declared_surfaces.flatten_locale_keys,
    "nats_subjects": declared_surfaces.flatten_nats_subjects,
    "settings": declared_surfaces.flatten_settings,
    "websocket_inputs": declared_surfaces.flatten_websocket_inputs,
    "yaml_files": declared_surfaces.flatten_yaml_files,
}
SERVED_SURFACES = {
    "metrics": served_surfaces.flatten_metrics,
    "python_plans": served_surfaces.flatten_python_plans,
    "rest_api": served_surfaces.flatten_rest_api,
    "websocket_errors": websocket_capture.flatten_error_codes,
}


def assert_compatible(name, current_lines):
    released_lines = (SNAPSHOT_DIRECTORY / f"{name}.txt").read_text().splitlines()
    incompatibilities = find_incompatibilities(released_lines, current_lines)
    assert not incompatibilities, "\n".join(incompatibilities)


@pytest.fixture
async def cuecard(start_cuecard, tmp_path):
    return await start_cuecard(worlds_dir=write_home_world(tmp_path))


@pytest.mark.parametrize("name", DECLARED_SURFACES)
def test_a_declared_interface_is_compatible(name):
    assert_compatible(name, DECLARED_SURFACES[name]())


@pytest.mark.parametrize("name", SERVED_SURFACES)
async def test_a_served_interface_is_compatible(name, cuecard):
    assert_compatible(name, await SERVED_SURFACES[name](cuecard))


async def test_websocket_server_events_are_compatible(cuecard, speech):
    lines = await websocket_capture.flatten_server_events(cuecard, speech)
    assert_compatible("websocket_events", lines)
