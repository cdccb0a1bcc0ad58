"""Plans SayCan's instructions with the configured model, and checks each plan's end state."""

import argparse
import asyncio
import json
import os
import time
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import median
from typing import get_args

from cuecard.errors import RequestError
from cuecard.messages.robot import Plan, PlannerKind, TaskSpec
from cuecard.settings import Settings
from cuecard_gateway.model_factory import open_llm
from cuecard_robot.planning.dispatcher import propose_plan
from cuecard_robot.planning.validator import WorldState, validate_plan
from loadtests.benchmarks.saycan.cases import HAND, Case, read_cases
from loadtests.benchmarks.saycan.llm_adapter import InProcessPlannerLLM
from loadtests.benchmarks.saycan.world import build_kitchen_state

PLANS_FILE = "robot/saycan/saycan_plan_v0_l.tsv"


def reaches_expected_state(plan: Plan, case: Case, start: WorldState) -> bool:
    end = replace(start, facts=validate_plan(plan, start))
    object_names = start.world.get_choices("object")
    moved = {
        name: end.get_object_place(name) or HAND
        for name in object_names
        if end.get_object_place(name) != start.get_object_place(name)
    }
    visited = [step.args["place"] for step in plan.steps if step.skill == "go_to"]
    return "drawer closed" in end.facts and any(
        moved == expected.moved and (moved or visited == expected.visited)
        for expected in case.end_states
    )


async def run_case(
    case: Case, removed_objects: set[str], planner: PlannerKind, planner_llm: InProcessPlannerLLM
) -> dict[str, float]:
    start = build_kitchen_state(
        {name: place for name, place in case.initial_places.items() if name not in removed_objects}
    )
    started_at, initial_call_count = time.monotonic(), planner_llm.call_count
    proposal = await propose_plan(TaskSpec(text=case.text, planner=planner), start, planner_llm)
    seconds, is_correct, is_invalid = time.monotonic() - started_at, False, False
    try:
        is_correct = bool(proposal.plan and reaches_expected_state(proposal.plan, case, start))
    except RequestError:
        is_invalid = True
    scene = "without alternatives" if removed_objects else "all objects"
    outcome = "right" if is_correct else f"MISS, {proposal.kind}: {proposal.say}"
    print(f"{case.number} ({scene}, {seconds:.1f} s) {case.text} {outcome}", flush=True)
    return {
        "right": is_correct,
        "invalid": is_invalid,
        "seconds": seconds,
        "asked": planner_llm.call_count > initial_call_count,
    }


async def run_cases(cases: list[Case], planner: PlannerKind, *, once: bool) -> dict[str, object]:
    filtered_runs, unfiltered_runs = [], []
    async with open_llm(Settings()) as llm:
        planner_llm = InProcessPlannerLLM(llm)
        for case in cases:
            filtered_runs.append(
                await run_case(case, case.alternative_objects, planner, planner_llm)
            )
            if not once:
                unfiltered_runs.append(
                    await run_case(case, set(), planner, planner_llm)
                    if case.alternative_objects
                    else filtered_runs[-1]
                )
    llm_runs = [run for run in filtered_runs if run["asked"]]
    return {
        "planner": planner,
        "instructions": len(cases),
        "right": sum(run["right"] for run in filtered_runs),
        "right_with_nothing_removed": None
        if once
        else sum(run["right"] for run in unfiltered_runs),
        "invalid_plans": sum(run["invalid"] for run in filtered_runs + unfiltered_runs),
        "median_seconds": round(median(run["seconds"] for run in filtered_runs), 2),
        "asked_the_model": len(llm_runs),
        "right_when_asked": sum(run["right"] for run in llm_runs),
        "median_seconds_when_asked": round(median([run["seconds"] for run in llm_runs] or [0]), 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planner", choices=get_args(PlannerKind), default="goals")
    parser.add_argument("--limit", type=int, help="Run a random sample of this many instructions")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--once", action="store_true", help="Skip the second run with all objects present"
    )
    options = parser.parse_args()
    if "CUECARD_TEST_DATA" not in os.environ:
        parser.error(f"set CUECARD_TEST_DATA to the directory that contains {PLANS_FILE}")
    cases = read_cases(Path(os.environ["CUECARD_TEST_DATA"], PLANS_FILE))
    if options.limit:
        Random(options.seed).shuffle(cases)
    print(
        json.dumps(
            asyncio.run(run_cases(cases[: options.limit], options.planner, once=options.once))
        )
    )


if __name__ == "__main__":
    main()
