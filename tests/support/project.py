"""Paths in the repository, and helpers for tests that run external programs."""

import shutil
import subprocess
from pathlib import Path

import pytest
from ruamel.yaml import YAML

REPOSITORY_ROOT = Path(__file__).parents[2]
CHART_DIRECTORY = REPOSITORY_ROOT / "helm" / "cuecard"
yaml = YAML(typ="safe")


def require_programs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"not on PATH: {', '.join(missing)}")


def get_command_output(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout
