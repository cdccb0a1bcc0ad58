"""The schema of the tools file. Only it holds URLs and commands; scenarios use tool names."""

import os
import re
from typing import Annotated, Any, Literal, Self

from jsonschema import Draft202012Validator, SchemaError
from pydantic import AfterValidator, Field, model_validator

from cuecard.schema.base import Phrase, StrictModel, Text
from cuecard.schema.scenario import ToolName
from cuecard.schema.yaml_loader import load_yaml_file
from cuecard.settings import Settings


def _expand_environment_variables(text: str) -> str:
    try:
        return re.sub(r"\$\{(\w+)\}", lambda match: os.environ[match[1]], text)
    except KeyError as error:
        raise ValueError(f"the environment variable {error} is not set") from None


def _validate_url(text: str) -> str:
    if not re.match(r"https?://[^\s/]", text):
        raise ValueError("the URL must start with http:// or https://")
    return text


def _validate_schema(schema: dict[str, Any]) -> dict[str, Any]:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a JSON Schema: {error.message}") from None
    return {"type": "object", "properties": {}} | schema


ExpandedText = Annotated[Text, AfterValidator(_expand_environment_variables)]
Url = Annotated[ExpandedText, AfterValidator(_validate_url)]
TimeoutSeconds = Annotated[float, Field(gt=0, le=120)]


class McpServer(StrictModel):
    """An MCP server, reached by `url` or started by `command`."""

    url: Url | None = None
    """The URL of a server that uses the Streamable HTTP transport."""
    headers: dict[str, ExpandedText] = {}
    command: list[ExpandedText] = []
    """The command that starts a server that uses the stdio transport."""
    env: dict[str, ExpandedText] = {}
    only: list[ToolName] | None = None
    """The tools to expose. By default, all of them."""
    seconds: TimeoutSeconds = 10

    @model_validator(mode="after")
    def _validate_transport(self) -> Self:
        if bool(self.url) == bool(self.command):
            raise ValueError("give either 'url' or 'command'")
        return self


class HttpEndpoint(StrictModel):
    """An HTTP endpoint that is exposed as one tool."""

    url: Url
    method: Literal["GET", "POST"] = "POST"
    """The arguments go in the query, or in a JSON body."""
    headers: dict[str, ExpandedText] = {}
    description: Phrase
    parameters: Annotated[dict[str, Any], AfterValidator(_validate_schema)] = Field(
        {}, validate_default=True
    )
    """The JSON Schema of the arguments."""
    seconds: TimeoutSeconds = 10


class ToolsFile(StrictModel):
    """The MCP servers and HTTP endpoints that scenarios may use, by name."""

    mcp: dict[ToolName, McpServer] = {}
    http: dict[ToolName, HttpEndpoint] = {}


def read_tools_file(settings: Settings) -> ToolsFile:
    file = settings.tools_file
    return load_yaml_file(file.expanduser(), ToolsFile) if file else ToolsFile()
