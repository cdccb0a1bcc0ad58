"""Renders the reference of the bus's messages, with the public ones apart from the internal."""

import inspect
import pkgutil
from collections.abc import Iterable, Iterator
from importlib import import_module
from types import ModuleType
from typing import Any

from pydantic import BaseModel

from cuecard import messages
from cuecard.language.answer_tagger import AnswerExpectation
from cuecard.language.guardrails import Guard, SafetyFilter
from cuecard.messages.base import ErrorResponse, Message, Request
from cuecard.messages.robot import MapSnapshot

PUBLIC_SUBJECTS = (
    *(f"cuecard.scenario.{name}" for name in ("change", "changed", "rejected")),
    "cuecard.alert",
    "cuecard.scene.{session}",
    *(f"cuecard.avatar.{{session}}.{name}" for name in ("timeline", "playhead", "pose")),
    *(f"cuecard.robot.{{robot}}.{name}" for name in ("stop", "status")),
)


def render_public_messages() -> Iterator[str]:
    messages_by_subject = {getattr(model, "topic", None): model for model in _list_all_models()}
    yield "## Messages\n"
    yield from _render_models(messages_by_subject[subject] for subject in PUBLIC_SUBJECTS)
    yield "## Payloads\n"
    yield from _render_models(model for model in _list_public_models() if not _is_public(model))


def render_internal_messages() -> Iterator[str]:
    public_models = _list_public_models()
    for module in _list_modules():
        title = module.__name__.rpartition(".")[2].replace("_", " ").capitalize()
        yield f"## {title}\n\n{module.__doc__}\n"
        yield from _render_models(m for m in _list_models(module) if m not in public_models)
    yield "## Shared payloads\n"
    yield from _render_models((Guard, SafetyFilter, AnswerExpectation, ErrorResponse))


def _list_modules() -> list[ModuleType]:
    names = sorted({module.name for module in pkgutil.iter_modules(messages.__path__)} - {"base"})
    return [import_module(f"{messages.__name__}.{name}") for name in names]


def _list_models(module: ModuleType) -> list[type[BaseModel]]:
    classes = filter(inspect.isclass, vars(module).values())
    return [
        cls for cls in classes if issubclass(cls, BaseModel) and cls.__module__ == module.__name__
    ]


def _list_all_models() -> list[type[BaseModel]]:
    return [model for module in _list_modules() for model in _list_models(module)]


def _is_public(model: type[BaseModel]) -> bool:
    return getattr(model, "topic", None) in PUBLIC_SUBJECTS


def _list_public_models() -> list[type[BaseModel]]:
    """Return the public messages, the map that WebSocket clients get, and their nested payloads."""
    roots = [model for model in _list_all_models() if _is_public(model) or model is MapSnapshot]
    names = {name for root in roots for name in root.model_json_schema().get("$defs", ())}
    return [model for model in _list_all_models() if model in roots or model.__name__ in names]


def _render_models(models: Iterable[type[BaseModel]]) -> Iterator[str]:
    for model in models:
        yield f"### {model.__name__}\n"
        if issubclass(model, Request) and not _is_public(model):
            yield f"`{model.topic}`, answered with `{model.response_type.__name__}`\n"
        elif issubclass(model, Message):
            yield f"`{model.topic}`\n"
        if model.__doc__:
            yield f"{model.__doc__}\n"
        yield from _render_fields(model)


def _render_fields(model: type[BaseModel]) -> Iterator[str]:
    schema = model.model_json_schema()
    common_names = ("session", "epoch") if hasattr(model, "to") else ()
    if names := [name for name in schema["properties"] if name not in common_names]:
        yield "| Field | Type | Meaning |\n|---|---|---|"
        for name in names:
            field = schema["properties"][name]
            optional = "" if name in schema.get("required", ()) else ", optional"
            yield f"| `{name}` | {_format_type(field)}{optional} | {field.get('description', '')} |"
        yield ""


def _format_type(schema: dict[str, Any]) -> str:
    if "$ref" in schema:
        return f"`{schema['$ref'].rpartition('/')[2]}`"
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(map(_format_type, choices))
    if "enum" in schema:
        return " or ".join(f"`{value}`" for value in schema["enum"])
    if "items" in schema:
        return f"list of {_format_type(schema['items'])}"
    if schema.get("format") == "binary":
        return "bytes"
    return "id" if "pattern" in schema else str(schema.get("type", "any"))
