"""Robot test helpers: a configurable copy of the bundled world, a planner stub and a client."""

import asyncio
import json
import re
import shutil

from cuecard.ids import generate_id
from cuecard.messages.robot import Proposal, TaskSpec
from cuecard_robot.control import task_handlers
from cuecard_robot.planning.dispatcher import propose_plan
from cuecard_robot.world.model import BUNDLED_WORLDS_DIRECTORY

HEARTBEAT_INTERVAL_SECONDS = 0.05


def build_steps(*calls):
    """Build plan steps from strings such as `"go_to sink"` or `"pick sponge"`."""
    argument_names = {"go_to": "place", "clean": "region", "open": "container"}
    parts = (call.split(" ", 1) for call in calls)
    return [
        {"skill": skill, "args": {argument_names.get(skill, "object"): value}}
        for skill, value in parts
    ]


FETCH_PLAN = build_steps("go_to sink", "pick sponge", "go_to sofa", "put_down sponge")
CLEAN_PLAN = {"steps": build_steps("clean kitchen"), "avoid": ["rug"]}


def write_home_world(directory, speed=100, extra_yaml="", simulator=""):
    worlds_directory = shutil.copytree(
        BUNDLED_WORLDS_DIRECTORY, directory / "worlds", dirs_exist_ok=True
    )
    file = worlds_directory / "home.world.yaml"
    settings = f"simulator: {{speed: {speed}, {simulator}}}"
    file.write_text(re.sub(r"simulator: .*", settings, file.read_text()) + extra_yaml)
    return worlds_directory


def stub_planner(monkeypatch):
    """Replace the planner with fixed plans, and return the list that records each request."""
    request_texts = []

    async def propose_fixed_plan(task_spec, world_state, model):
        if task_spec.text is None:
            return await propose_plan(task_spec, world_state, model)
        request_texts.append(task_spec.text)
        if "sponge" in task_spec.text:
            plan = FETCH_PLAN
        elif "kitchen" in task_spec.text:
            plan = CLEAN_PLAN | {"avoid": ["rug"] * ("rug" in task_spec.text)}
        else:
            return Proposal(kind="talk")
        return await propose_plan(TaskSpec(plan=json.dumps(plan)), world_state, model)

    monkeypatch.setattr(task_handlers, "propose_plan", propose_fixed_plan)
    return request_texts


class RobotRestClient:
    """Controls one robot through the REST API."""

    def __init__(self, http, robot="home"):
        self._http, self._path = http, f"/v1/robots/{robot}"

    async def get(self, path=""):
        return (await self._http.get(self._path + path)).json()

    async def post(self, path):
        return (await self._http.post(f"{self._path}/{path}")).json()

    async def plan_task(self, task, plan, **query):
        task_spec = {"plan": json.dumps(plan)}
        return (
            await self._http.put(f"{self._path}/tasks/{task}", json=task_spec, params=query)
        ).json()

    async def start_task(self, task, plan):
        assert (proposal := await self.plan_task(task, plan))["kind"] == "plan", proposal
        return await self.post(f"tasks/{task}/start")

    async def send_heartbeats(self, task, until=None):
        """Send heartbeats until `task` ends, or `until` is true of the robot's status."""
        while (status := await self.post(f"tasks/{task}/heartbeat")).get("state") == "running":
            if until and until(await self.get()):
                break
            await asyncio.sleep(HEARTBEAT_INTERVAL_SECONDS)
        assert "state" in status, status
        return status

    async def is_stationary(self):
        """Return whether no task runs, and the pose stays the same while another is planned."""
        before = await self.get()
        await self.plan_task(generate_id("task"), build_steps("go_to sink"))
        after = await self.get()
        is_same_pose = all(before[field] == after[field] for field in ("place", "heading"))
        return is_same_pose and await self.get_task_state() != "running"

    async def get_task_state(self):
        return ((await self.get()).get("task") or {}).get("state")


def has_left_dock(status):
    return abs(complex(*status["place"]) - (4.3 + 0.5j)) > 0.1
