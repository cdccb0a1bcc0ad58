"""Cuecard installed outside the checkout, with no Node and only its declared dependencies."""

import shutil
import subprocess
import sys

import httpx2
import pytest

from cuecard_cli.devices.wav import write_recording
from tests.support.commands import parse_json_lines, run_cli, run_server
from tests.support.project import REPOSITORY_ROOT


@pytest.fixture(autouse=True)
def path_without_node(tmp_path, monkeypatch):
    (bin_directory := tmp_path / "programs").mkdir()
    for name in ("git", "sh", "env", "basename", "sed", "uname"):
        (bin_directory / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(bin_directory))


def run_uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


def build_wheel(output_directory):
    run_uv("build", "--wheel", "--out-dir", output_directory, REPOSITORY_ROOT)
    return next(output_directory.glob("*.whl"))


def get_git_url(_):
    if not (REPOSITORY_ROOT / ".git").exists():
        pytest.skip("this copy is not a git clone")
    return f"git+{REPOSITORY_ROOT.as_uri()}"


@pytest.mark.parametrize("get_package", [build_wheel, get_git_url])
async def test_an_installed_copy_answers_a_recording_offline(
    get_package, tmp_path, small_models, piper
):
    venv, question = tmp_path / "venv", tmp_path / "question.wav"
    run_uv("venv", "--python", sys.executable, venv)
    run_uv(
        "pip",
        "install",
        "-p",
        venv,
        "-c",
        REPOSITORY_ROOT / "constraints.txt",
        get_package(tmp_path),
    )
    write_recording(question, (await piper.synthesize("What is the capital of France?")).pcm)
    program = [venv / "bin" / "cuecard"]
    offline_environment = {"HF_HUB_OFFLINE": "1"}
    with run_server(
        tmp_path, [*program, "up", "--port", 0], offline_environment, **small_models
    ) as url:
        *_, answer = parse_json_lines(
            run_cli("talk", "--wav", question, "--json", program=program, url=url)
        )
        assert "Paris" in answer["text"]
        async with httpx2.AsyncClient() as http:
            for file in (
                "console/",
                "vendor/three.module.js",
                "vendor/addons/loaders/GLTFLoader.js",
            ):
                assert (await http.get(f"{url}/{file}")).status_code == 200
