"""Describes why a llama.cpp process exited, from its exit code and its output."""

import re
from collections.abc import Sequence
from pathlib import Path

from cuecard.concurrency.processes import describe_exit

MAX_DETAIL_CHARACTERS = 200
MEMORY_ADVICE = "Free some memory, lower CUECARD_LLM_SLOTS, or choose a smaller model."
_OUT_OF_MEMORY = re.compile(
    r"insufficient memory|(failed|unable) to allocate|bad_alloc|MemoryError|out of memory"
    r"|cannot allocate memory|failed to map segment",
    re.IGNORECASE,
)
_CORRUPT_FILE = re.compile(r"corrupted or incomplete|gguf_init_from_\w+: (?!failed to open)")
_MISSING_LIBRARY = re.compile(r"(lib[\w+.-]+): cannot open shared object file")
_ERROR_LINE_PREFIX = re.compile(r"[\d.]+ E ")
_ASSERTION_LOCATION = re.compile(r"/([\w-]+\.(?:c|cpp|h):\d+): GGML_ASSERT")


def describe_failed_start(model_path: Path, exit_code: int, lines: Sequence[str]) -> str:
    """Describe an exit before any request, when `lines` hold no user input and may be quoted."""
    output = "\n".join(lines)
    if library := _MISSING_LIBRARY.search(output):
        package = " (libgomp1 on Debian and Ubuntu)" if library[1].startswith("libgomp") else ""
        return f"llama.cpp needs the system library {library[1]}. Install it{package}."
    if _CORRUPT_FILE.search(output):
        return (
            f"{model_path} is truncated, corrupt or not a GGUF file. Delete it and fetch it again."
        )
    if _OUT_OF_MEMORY.search(output):
        return f"llama.cpp ran out of memory. {MEMORY_ADVICE}"
    # llama.cpp logs the root cause first, and Python prints it last.
    errors = [line[match.end() :] for line in lines if (match := _ERROR_LINE_PREFIX.match(line))]
    detail = next(filter(None, [*errors, *reversed(lines)]), "")[-MAX_DETAIL_CHARACTERS:]
    return f"llama.cpp {describe_exit(exit_code)}{f': {detail}' if detail else ''}"


def describe_crash(exit_code: int, lines: Sequence[str]) -> str:
    """Describe an exit while serving, without quoting `lines`, which can hold a prompt."""
    output, cause = "\n".join(lines[-3:]), f"llama.cpp {describe_exit(exit_code)}"
    if _OUT_OF_MEMORY.search(output):
        return f"{cause} after it ran out of memory"
    if assertion := _ASSERTION_LOCATION.search(output):
        return f"{cause} after a failed assertion at {assertion[1]}"
    return cause
