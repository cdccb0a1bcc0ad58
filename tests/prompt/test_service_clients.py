"""The clients of `tools` and `robot` turn each response or failure into a transition."""

import asyncio

import pytest

from cuecard.bus.in_memory import InMemoryBus
from cuecard.bus.rpc import serve_requests
from cuecard.errors import ConflictError, NotFoundError, UnavailableError
from cuecard.messages.robot import Proposal, StartTask
from cuecard.messages.tools import CallTool, ToolCallStatus, ToolOutcome
from cuecard_prompt.robot.client import RobotClient
from cuecard_prompt.robot.dialogue import TaskEffect
from cuecard_prompt.tool_calls.client import CALL_TIMEOUT_SECONDS, ToolClient
from tests.support.dialogue import Dialogue

pytestmark = pytest.mark.looptime


def create_updater(dialogue):
    async def update(_session, build_transition):
        return dialogue.apply(build_transition).state

    return update


@pytest.mark.parametrize(("timeout_count", "status"), [(0, "done"), (1.5, "done"), (3, "failed")])
async def test_a_call_fails_only_if_tools_misses_two_timeouts(timeout_count, status):
    bus, dialogue = InMemoryBus(), Dialogue("stages:\n- {name: book, call: {tool: book}}")
    loop = asyncio.get_running_loop()
    responds_at = loop.time() + timeout_count * CALL_TIMEOUT_SECONDS

    async def call_tool(_):
        await asyncio.sleep(responds_at - loop.time())
        return ToolCallStatus(outcome=ToolOutcome(status="done"))

    async with serve_requests(bus, CallTool, call_tool), asyncio.TaskGroup() as tasks:
        client = ToolClient(bus, tasks.create_task)
        client.dispatch_call(dialogue.state, dialogue.state.pending_call, create_updater(dialogue))
    assert dialogue.state.pending_outcome.status == status


@pytest.mark.parametrize(
    ("error", "expected_line"),
    [
        (ConflictError("I am busy."), "I am busy."),
        (NotFoundError("task 't' has no plan"), "Sorry, I couldn't do that."),
        (UnavailableError("no response"), "I cannot reach the robot just now."),
    ],
)
async def test_only_the_message_of_a_refusal_is_spoken(error, expected_line):
    bus, dialogue = InMemoryBus(), Dialogue("robot: true").say("Clean up.")
    dialogue.finish_planning(Proposal(kind="plan", say="I will clean up.")).say(None)
    dialogue.state.session.robot = "home"
    (effect,) = (effect for effect in dialogue.effects if isinstance(effect, TaskEffect))

    async def start_task(_):
        raise error

    async with (
        serve_requests(bus, StartTask, start_task, robot="home"),
        asyncio.TaskGroup() as tasks,
    ):
        client = RobotClient(bus, "en", tasks, tasks.create_task)
        await client.run_effect(dialogue.state, effect, create_updater(dialogue))
    assert dialogue.say(None).reply == expected_line
