"""Builds a schema-constrained tool selection prompt, so that any LLM can call functions."""

import json
from collections.abc import Sequence
from typing import Any

from cuecard.messages.cues import ToolOffer
from cuecard.messages.tools import ChatMessage, ToolCall, ToolOutcome, ToolSpec
from cuecard_prompt.context.token_estimator import truncate_to_last_tokens
from cuecard_prompt.engine.templates.values import to_text

NO_TOOL_NAME = "chat"
MAX_RESULT_CHARACTERS = 1500
MAX_MESSAGE_TOKENS = 256
_NO_TOOL_SPEC = ToolSpec(
    name=NO_TOOL_NAME,
    description="Any other message.",
    parameters={"type": "object", "properties": {}},
)
# Without these few-shot examples, a small LLM calls a tool for every message.
_NO_TOOL_EXAMPLES = ("Hi there!", "Why is the sky blue?")


def build_tool_offer(tools: Sequence[ToolSpec], user_text: str, waiting_line: str) -> ToolOffer:
    choices = [*tools, _NO_TOOL_SPEC]
    tool_descriptions = "\n".join(
        f"{tool.name}({', '.join(tool.parameters.get('properties', ()))}): {tool.description[:300]}"
        for tool in choices
    )
    system_prompt = (
        f"Choose the tool that the message needs, and answer in JSON. Tools:\n{tool_descriptions}"
    )
    no_tool_response = json.dumps({"name": NO_TOOL_NAME, "arguments": {}}, separators=(",", ":"))
    messages = [ChatMessage(role="system", content=system_prompt)]
    for example in _NO_TOOL_EXAMPLES:
        messages.append(ChatMessage(role="user", content=example))
        messages.append(ChatMessage(role="assistant", content=no_tool_response))
    messages.append(
        ChatMessage(role="user", content=truncate_to_last_tokens(user_text, MAX_MESSAGE_TOKENS))
    )
    # `$ref` paths are relative to the root schema, so `$defs` moves there.
    definitions = {
        name: definition
        for tool in tools
        for name, definition in tool.parameters.get("$defs", {}).items()
    }
    schema = {"anyOf": list(map(_build_call_schema, choices)), "$defs": definitions}
    return ToolOffer(messages=messages, tools=list(tools), json_schema=schema, waiting=waiting_line)


def build_result_instruction(call: ToolCall, outcome: ToolOutcome) -> str:
    """Return the instruction that makes the LLM relay a tool's result to the user."""
    arguments = ", ".join(map(to_text, call.arguments.values()))
    result = to_text(outcome.result)[:MAX_RESULT_CHARACTERS]
    return (
        f"{call.tool}({arguments}) returned: {result}. Give me that answer in one short sentence."
    )


def _build_call_schema(tool: ToolSpec) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {"name": {"const": tool.name}, "arguments": tool.parameters},
        "required": ["name", "arguments"],
    }
