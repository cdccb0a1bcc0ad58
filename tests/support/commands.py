"""Runs the `cuecard` command as a subprocess."""

import json
import re
import subprocess
from contextlib import contextmanager

from testkit.harness.cluster import CUECARD_COMMAND
from testkit.harness.processes import build_environment, run_child_process

READY_PATTERN = re.compile(r"Cuecard is ready at (\S+)")


def run_cli(*arguments, stdin="", program=CUECARD_COMMAND, cwd="/", env=None, **settings):
    return subprocess.run(
        [*program, *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        cwd=cwd,
        env=build_environment(settings) | (env or {}),
        timeout=120,
    )


def parse_json_lines(result):
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


@contextmanager
def run_server(directory, command=(*CUECARD_COMMAND, "up", "--port", 0), env=None, **settings):
    """Run `cuecard up` and yield its URL. A traceback in its log fails the test."""
    variables = build_environment({"data_dir": directory / "data", **settings}) | (env or {})
    with run_child_process(command, directory / "up.log", variables) as server:
        server.wait_until(lambda: READY_PATTERN.search(server.log_path.read_text()))
        yield READY_PATTERN.search(server.log_path.read_text())[1]
    assert "Traceback" not in server.log_path.read_text()
