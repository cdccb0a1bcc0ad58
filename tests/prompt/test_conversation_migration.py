"""A conversation that was stored in format 1 continues, and is listed, in the current format."""

import json
from copy import deepcopy

import pytest

from cuecard.messages.sessions import ListSessions
from cuecard.store import load_record
from cuecard_prompt.conversation.session_queries import SessionQueries
from cuecard_prompt.conversation.state import Conversation
from tests.compatibility.internals import SqliteStore
from tests.compatibility.stored_data import read_json

FORMAT_1_RECORD = json.loads(read_json("records.redis.json")["cuecard:conversation:sample"]["data"])


@pytest.fixture
async def store(tmp_path, enter_context):
    return await enter_context(SqliteStore.open(tmp_path / "cuecard.db"))


@pytest.mark.parametrize(
    ("tool", "phase"), [("cuecard.robot", "planning"), ("calculate", "discarded")]
)
async def test_a_robot_request_is_planned_again_only_if_its_call_was_pending(store, tool, phase):
    record = deepcopy(FORMAT_1_RECORD)
    for fields in (record["value"], record["value"]["before_turn"]):
        fields["call"]["tool"], fields["errand"]["phase"] = tool, "planning"
    await store.put(Conversation.build_key("s"), json.dumps(record).encode())
    state = await load_record(store, Conversation, "s")
    assert state.robot.request.phase == state.run.checkpoint.robot_request.phase == phase
    assert (state.tools.call is None) == (phase == "planning")
    assert state.run.checkpoint.call is None or state.run.checkpoint.call.tool == "calculate"


async def test_sessions_are_listed_in_each_readable_format(store):
    await store.put(Conversation.build_key("old"), json.dumps(FORMAT_1_RECORD).encode())
    migrated = await load_record(store, Conversation, "old")
    await store.put(Conversation.build_key("current"), migrated.encode())
    await store.put(Conversation.build_key("newer"), b'{"format": 999}')
    queries = SessionQueries(store)
    listing = await queries.summarize_sessions(ListSessions(sessions=["old", "current", "newer"]))
    old_summary, current_summary = listing.sessions
    assert old_summary == current_summary
    assert current_summary.user == "sample_user"
    assert await queries.find_user_sessions("sample_opened_by") == ["sample_session"] * 2
