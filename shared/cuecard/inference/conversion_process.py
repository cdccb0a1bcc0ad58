"""Converts a checkpoint in a child process.

Reading one tensor can hold the GIL for seconds. In a thread, that would stall the event loop of
every service in the process for longer than a lease lasts.
"""

import os
import pkgutil
import subprocess
import sys
import threading
from pathlib import Path

from cuecard.concurrency.processes import describe_exit
from cuecard.errors import ModelError


def run_conversion(function_name: str, source: Path, target: Path) -> None:
    """Call `function_name`, given as `module:function`, with `source` and `target`."""
    with subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, function_name, source, target],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,  # Ctrl-C is for the parent.
    ) as process:
        assert process.stdout
        try:
            cause = process.stdout.read().strip()
            exit_code = process.wait()
        finally:
            process.kill()
    if exit_code:
        raise ModelError(cause or f"the conversion {describe_exit(exit_code)}")


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        pkgutil.resolve_name(sys.argv[1])(*map(Path, sys.argv[2:]))
    except Exception as error:
        print(str(error) or type(error).__name__)
        sys.exit(1)
