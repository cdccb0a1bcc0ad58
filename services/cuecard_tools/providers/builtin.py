"""The built-in tools: `calculate`, `clock` and `reason`."""

from datetime import UTC, datetime
from typing import Any

from cuecard.bus.rpc import send_request
from cuecard.language.arithmetic import MAX_EXPRESSION_CHARACTERS
from cuecard.messages.tools import ChatMessage, RequestCompletion, ToolSpec
from cuecard.runtime.context import Runtime
from cuecard_tools.providers.calculator import evaluate_arithmetic
from cuecard_tools.types import Tool, ToolArguments

DEFAULT_TIMEOUT_SECONDS = 2
REASONING_TIMEOUT_SECONDS = 60
MAX_REASONING_TOKENS = 300
MAX_QUESTION_CHARACTERS = 2000
REASONING_PROMPT = "Work the question out step by step, briefly, and end with the answer."


def create_builtin_tools(runtime: Runtime) -> list[Tool]:
    async def run_calculator(arguments: ToolArguments, _: str) -> str:
        return evaluate_arithmetic(arguments["expression"])

    async def read_clock(_arguments: ToolArguments, _: str) -> dict[str, Any]:
        now = datetime.fromtimestamp(runtime.clock.now(), UTC).astimezone(
            runtime.settings.time_zone
        )
        return {
            "time": f"{now:%H:%M}",
            "weekday": f"{now:%A}",
            "date": f"{now.day} {now:%B %Y}",
            "hour": now.hour,
            "time_zone": now.tzname(),
            "timestamp": now.isoformat(timespec="minutes"),
        }

    async def run_reasoning(arguments: ToolArguments, _: str) -> str:
        messages = [
            ChatMessage(role="system", content=REASONING_PROMPT),
            ChatMessage(role="user", content=arguments["question"]),
        ]
        request = RequestCompletion(
            thinks=True,
            messages=messages,
            max_tokens=MAX_REASONING_TOKENS,
            seconds=REASONING_TIMEOUT_SECONDS,
        )
        return (await send_request(runtime.bus, request, REASONING_TIMEOUT_SECONDS + 1)).text

    calculate_spec = _build_spec(
        "calculate", "Exact arithmetic.", expression=MAX_EXPRESSION_CHARACTERS
    )
    reason_spec = _build_spec(
        "reason", "Thinks a hard problem through.", question=MAX_QUESTION_CHARACTERS
    )
    return [
        Tool(calculate_spec, DEFAULT_TIMEOUT_SECONDS, run_calculator),
        Tool(_build_spec("clock", "The date and time now."), DEFAULT_TIMEOUT_SECONDS, read_clock),
        Tool(reason_spec, REASONING_TIMEOUT_SECONDS, run_reasoning),
    ]


def _build_spec(name: str, description: str, **max_lengths: int) -> ToolSpec:
    parameters = {
        "type": "object",
        "properties": {
            key: {"type": "string", "maxLength": max_length}
            for key, max_length in max_lengths.items()
        },
        "required": list(max_lengths),
        "additionalProperties": False,
    }
    return ToolSpec(name=name, description=description, parameters=parameters)
