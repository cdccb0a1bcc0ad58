"""Flattens the public interfaces that running services expose over HTTP."""

import json

from prometheus_client import REGISTRY
from prometheus_client.parser import text_string_to_metric_families

from tests.compatibility.flattening import flatten_schema
from tests.support.client import wait_until

# Each function is called with keyword arguments, since parameter names are public too.
PYTHON_PLANS = [
    'go_to(place="sink"); pick(object="sponge"); go_to(place="sofa"); put_down(object="sponge")',
    # Only type-checked, since the release that made the snapshot could not run `open`.
    'go_to("fridge"); holds("hand empty") or [open(container="fridge"), close(container="fridge")]',
    'avoid(region="rug"); clean(region="kitchen")',
    'move(object=objects_at(place="sink")[0], place=place_of(object="mug"))',
    'move([name for name in objects() if is_a(object=name, word="fruit")][0], "desk")',
    'go_to("sink" if holds(fact="robot at dock") and holds("sponge at sink") else "desk")',
]


async def flatten_rest_api(cuecard):
    document = (await cuecard.http.get("/v1/openapi.json")).json()
    return [
        line
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
        for line in _flatten_operation(operation, f"{method.upper()} {path}", document)
    ]


def _flatten_operation(operation, route, document):
    yield f"{route}: route"
    for parameter in operation.get("parameters", ()):
        name = f"{parameter['in']}.{parameter['name']}"
        if parameter.get("required"):
            yield f"{route}: requires {name}"
        yield from flatten_schema(
            parameter["schema"], f"{route} {name}", is_input=True, document=document
        )
    request = operation.get("requestBody", {})
    if request.get("required"):
        yield f"{route}: requires request"
    responses = {code: body for code, body in operation["responses"].items() if code < "300"}
    yield from (f"{route}: status {code}" for code in responses)
    for name, body in ({"request": request} | responses).items():
        for media_type, content in body.get("content", {}).items():
            yield f"{route} {name}: {media_type}"
            yield from flatten_schema(
                content.get("schema", {}),
                f"{route} {name}",
                is_input=name == "request",
                document=document,
            )


async def flatten_metrics(cuecard):
    lines = []
    for family in text_string_to_metric_families((await cuecard.http.get("/metrics")).text):
        if family.name.startswith("cuecard_"):
            # The exposition omits the label names of a metric that has no series yet.
            label_names = sorted(REGISTRY._names_to_collectors[family.name]._labelnames)
            lines.append(f"{family.name}: {family.type} with labels {label_names}")
            lines += [
                f"{family.name}: {label}={value}"
                for sample in family.samples
                for label, value in sample.labels.items()
                if label != "le"
            ]
    return lines


async def wait_for_robot(cuecard):
    async def is_robot_ready():
        return (await cuecard.http.get("/v1/robots/home")).is_success

    await wait_until(is_robot_ready)


async def flatten_python_plans(cuecard):
    await wait_for_robot(cuecard)
    lines = []
    for index, code in enumerate(PYTHON_PLANS):
        path = f"/v1/robots/home/tasks/plan-{index}"
        proposal = (await cuecard.http.put(path, json={"code": code}, timeout=60)).json()
        plan = proposal["plan"]
        assert plan, proposal
        steps = [f"{step['skill']} {json.dumps(step['args'])}" for step in plan["steps"]]
        lines.append(f"{code}: {', '.join(steps)}, avoiding {plan['avoid']}")
    return lines
