"""The model cache builds each model once, and survives an interrupted build."""

import subprocess
import sys

import pytest

from cuecard.errors import ModelError
from cuecard.inference import model_cache


def write_model(target):
    target.write_text("whole")


def test_a_model_is_built_once(tmp_path):
    path = model_cache.prepare_model(tmp_path / "models", "a/b", write_model)
    assert model_cache.prepare_model(tmp_path / "models", "a/b", pytest.fail) == path


def test_a_conversion_that_is_killed_leaves_no_partial_files(tmp_path):
    script = (
        "import os, sys, pathlib; from cuecard.inference.model_cache import prepare_model\n"
        "crash = lambda target: (target.write_text('half'), os._exit(9))\n"
        "prepare_model(pathlib.Path(sys.argv[1]), 'a/b', crash)"
    )
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert model_cache.prepare_model(tmp_path, "a/b", write_model).read_text() == "whole"
    assert not list(tmp_path.glob("*.partial"))


def test_a_failure_names_the_model_and_the_cause(tmp_path):
    def fail_midway(target):
        target.write_text("half")
        raise OSError("No space left on device")

    with pytest.raises(ModelError, match=r"'a/b': No space left"):
        model_cache.prepare_model(tmp_path, "a/b", fail_midway)
    assert model_cache.prepare_model(tmp_path, "a/b", write_model).read_text() == "whole"


def test_a_model_that_was_purged_from_the_hubs_cache_is_fetched_again(tmp_path):
    source = tmp_path / "download"
    write_model(source)
    model_cache.prepare_model(tmp_path, "a/b", lambda target: target.symlink_to(source))
    source.unlink()
    assert model_cache.prepare_model(tmp_path, "a/b", write_model).read_text() == "whole"


def test_a_missing_path_is_not_treated_as_a_hub_name(tmp_path):
    with pytest.raises(ModelError, match="There is no model at"):
        model_cache.find_local_path(str(tmp_path / "missing.gguf"))
