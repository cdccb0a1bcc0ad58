"""Converts between Cuecard's tools and the Realtime API's function calling."""

import re
from contextlib import suppress

from pydantic_core import from_json

from cuecard.ids import generate_id
from cuecard.messages.tools import ToolCall, ToolSpec
from cuecard_gateway.backends.openai_realtime.response import JsonObject, RealtimeResponse


class FunctionCallAdapter:
    """Presents tools as function definitions, and maps a function call back to its tool."""

    def __init__(self, tools: list[ToolSpec]) -> None:
        self._tools: dict[str, ToolSpec] = {}
        for tool in tools:  # OpenAI restricts function names more than MCP does.
            name = re.sub(r"[^A-Za-z0-9_-]", "_", tool.name)[:60]
            self._tools[f"{name}_{len(self._tools)}" if name in self._tools else name] = tool

    @property
    def definitions(self) -> list[JsonObject]:
        return [
            {
                "type": "function",
                "name": name,
                "description": tool.description,
                "parameters": tool.parameters,
            }
            for name, tool in self._tools.items()
        ]

    def extract_tool_call(self, response: RealtimeResponse) -> ToolCall | None:
        """Return the first complete call, even if `response` was canceled. A turn makes one."""
        for item in response.items:
            payload = item.final_payload or {}
            tool = self._tools.get(payload.get("name", ""))
            if tool and payload["status"] == "completed":
                with suppress(ValueError):
                    arguments = from_json(payload["arguments"] or "{}")
                    call = ToolCall(id=generate_id("call"), tool=tool.name, arguments=arguments)
                    item.tool_call_id = call.id
                    return call
        return None
