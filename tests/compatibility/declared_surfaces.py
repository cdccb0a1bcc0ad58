"""Flattens the public interfaces that can be read without starting the services."""

import json
import re
import tomllib
from fnmatch import fnmatch
from io import IOBase

from pydantic import TypeAdapter
from typer.main import get_command
from typer.testing import CliRunner

from tests.compatibility import internals
from tests.compatibility.flattening import flatten_schema
from tests.support.project import REPOSITORY_ROOT


def get_file_schema(kind):
    result = CliRunner().invoke(internals.cli_app, ["scenario", "schema", kind])
    return json.loads(result.stdout)


def flatten_yaml_files():
    for kind in ("scenario", "agent", "test", "tools", "world"):
        yield from flatten_schema(get_file_schema(kind), kind, is_input=True)


def flatten_websocket_inputs():
    yield from flatten_schema(internals.WebSocketQuery.model_json_schema(), "query", is_input=True)
    for event_type, model in internals.CLIENT_EVENTS.items():
        yield from flatten_schema(model.model_json_schema(), event_type, is_input=True)


def flatten_nats_subjects():
    config = (REPOSITORY_ROOT / "deploy/nats/nats.conf").read_text()
    for permission, patterns in re.findall(
        r"(publish|subscribe): {\s*allow: \[(.*?)]", config, re.S
    ):
        is_input = permission == "publish"
        for pattern in re.findall(r'"(.+?)"', patterns):
            for topic, model in internals.find_message_classes().items():
                subject = re.sub(r"{\w+}", "*", topic)
                if fnmatch(subject, pattern.replace(">", "*")):
                    schema = model.model_json_schema(
                        mode="validation" if is_input else "serialization"
                    )
                    yield from flatten_schema(schema, f"{permission} {subject}", is_input=is_input)


def flatten_settings():
    settings = internals.Settings
    schema = settings.model_json_schema(by_alias=False)
    for name, field in settings.model_fields.items():
        alias = field.validation_alias or settings.model_config["env_prefix"] + name
        for variable in getattr(alias, "choices", [alias]):
            if field.is_required():
                yield f"environment: requires {variable.upper()}"
            yield from flatten_schema(
                schema["properties"][name], variable.upper(), is_input=True, document=schema
            )
    yield f"environment: prefix {settings.model_config['env_prefix']}"


def flatten_alert_rules():
    rules = (REPOSITORY_ROOT / "deploy/prometheus/alerts.yml").read_text()
    return [f"{name}: alert" for name in re.findall(r"- alert: (\w+)", rules)]


def flatten_cli(command=None, path="cuecard"):
    command = command or get_command(internals.cli_app)
    yield f"{path}: command"
    arguments = [param for param in command.params if param.param_type_name == "argument"]
    for param in command.params:
        # A caller passes an argument by position, so its name may change.
        is_argument = param in arguments
        names = (
            [f"<{arguments.index(param)}>"] if is_argument else param.opts + param.secondary_opts
        )
        annotation = param.type_descriptor.annotation
        is_file = isinstance(annotation, type) and issubclass(annotation, IOBase)
        schema = TypeAdapter(str if is_file else annotation).json_schema()
        for name in names:
            yield from flatten_schema(schema, f"{path} {name}", is_input=True)
            if param.multiple or param.nargs == -1:
                yield f"{path} {name}: repeatable"
            if not param.required:
                yield f"{path} {name}: default {json.dumps(param.default, default=str)}"
        if param.required:
            yield f"{path}: requires {names[0]}"
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from flatten_cli(subcommand, f"{path} {name}")


def flatten_locale_keys():
    """Yield only the keys that a scenario can override. The others are internal."""
    schema_lines = set(flatten_schema(get_file_schema("scenario"), "", is_input=True))
    for language in ("en", "hr"):
        path = REPOSITORY_ROOT / f"shared/cuecard/language/{language}.toml"
        locale = tomllib.loads(path.read_text())
        for key in tomllib.loads((path.parent / "lines" / path.name).read_text()):
            if f".lines.{key}: string" in schema_lines:
                yield f"{language}.lines: {key}"
        for key in locale["phrases"]:
            if f'.phrases.<key>: value "{key}"' in schema_lines:
                yield f"{language}.phrases: {key}"
