"""Turns a plan into the sentence that is spoken before it starts."""

from collections.abc import Sequence

from cuecard.language.robot_lines import format_robot_line
from cuecard.messages.robot import Plan, PlanStep
from cuecard_robot.world.model import World
from cuecard_robot.world.skills import (
    CLEAN,
    GO_TO,
    NAVIGATION_SKILLS,
    NO_PLACE,
    Facts,
    get_robot_place,
)


def verbalize_plan(plan: Plan, facts: Facts, world: World) -> str:
    place = get_robot_place(facts)
    phrases: list[str] = []
    fetch_phrase = None
    for index, step in enumerate(plan.steps):
        later_steps = plan.steps[index + 1 :]
        if step.skill in NAVIGATION_SKILLS:
            place = step.args.get("place", NO_PLACE)
        if _is_implied_step(step, plan.steps[:index], later_steps):
            continue
        object_name = step.args.get("object")
        if step.skill == "pick" and PlanStep(skill="put_down", args=step.args) in later_steps:
            fetch_phrase = format_robot_line("fetch", object=object_name, place=place)
            phrases.append(fetch_phrase)
        elif step.skill == "put_down" and object_name:
            if fetch_phrase and phrases[-1] == fetch_phrase:
                delivery = _describe_delivery(format_robot_line("fetched_object"), place, world)
                phrases[-1] = format_robot_line("list_and", others=fetch_phrase, last=delivery)
            else:
                phrases.append(_describe_delivery(join_names([object_name]), place, world))
        else:
            action = world.skills[step.skill].describe_action(step.args)
            if step.skill == CLEAN and plan.pattern:
                action = format_robot_line(f"pattern_{plan.pattern}", action=action)
            phrases.append(action)
    actions = format_robot_line("action_separator").join(phrases)
    if plan.avoid:
        return format_robot_line("plan_avoiding", actions=actions, regions=join_names(plan.avoid))
    return format_robot_line("plan", actions=actions)


def join_names(names: Sequence[str], *, as_choices: bool = False) -> str:
    """Return a spoken list of one or more names, such as "the rug and the kitchen"."""
    *others, last = (format_robot_line("named", name=name) for name in names)
    if not others:
        return last
    return format_robot_line(
        "list_or" if as_choices else "list_and", others=", ".join(others), last=last
    )


def _is_implied_step(
    step: PlanStep, earlier_steps: list[PlanStep], later_steps: list[PlanStep]
) -> bool:
    """Return whether `step` only travels to an object, or opens or closes its container."""
    if step.skill == GO_TO:
        return bool(later_steps) and later_steps[0].skill in ("pick", "put_down", "open", "close")
    if step.skill == "open" and later_steps:
        is_closed_again = PlanStep(skill="close", args=step.args) in later_steps
        return is_closed_again and later_steps[0].skill in ("pick", "put_down")
    if step.skill == "close" and earlier_steps:
        was_opened = PlanStep(skill="open", args=step.args) in earlier_steps
        return was_opened and earlier_steps[-1].skill in ("pick", "put_down")
    return False


def _describe_delivery(noun_phrase: str, place: str, world: World) -> str:
    if place == world.config.person:
        return format_robot_line("bring", object=noun_phrase)
    if place == world.config.trash or world.config.places[place].container:
        return format_robot_line("put_in", object=noun_phrase, place=place)
    return format_robot_line("take_to", object=noun_phrase, place=place)
