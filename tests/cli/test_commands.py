"""The conversation, server and diagnostic commands, and their error messages."""

import asyncio
import socket

import pytest
import soundfile

from cuecard.settings import Settings
from cuecard_cli.devices.wav import write_recording
from testkit.harness.processes import find_free_port
from tests.support.client import connect
from tests.support.commands import parse_json_lines, run_cli
from tests.support.models import generate_silence


@pytest.fixture
def run_command(cuecard):
    return lambda *arguments, **options: asyncio.to_thread(
        run_cli, *arguments, url=cuecard.url, **options
    )


@pytest.fixture
def unreachable_url():
    return f"http://127.0.0.1:{find_free_port()}"


def assert_fails(result, *causes):
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    for cause in causes:
        assert cause in result.stderr


async def test_chat_prints_the_greeting_and_answers_each_line(cuecard, run_command):
    cuecard.llm.response = "It rained."
    result = await run_command("chat", "--scenario", "storytelling", "--json", stdin="One\r\n\nTwo")
    greeting, *answers = [line["text"] for line in parse_json_lines(result)]
    assert greeting.startswith("Let's make up a story")
    assert [answer.split(".")[0] for answer in answers] == ["It rained"] * 2
    prompts = [cuecard.llm.prompts.get_nowait() for _ in answers]
    assert [prompt[-2].content for prompt in prompts] == ["One", "Two"]


async def test_talk_prints_both_sides_and_saves_the_answer(cuecard, run_command, speech, tmp_path):
    write_recording(tmp_path / "in.wav", speech)
    result = await run_command("talk", "--wav", tmp_path / "in.wav", "--out", tmp_path / "out.wav")
    assert result.stdout == "you: Hello there.\nagent: know Hello there.\n"
    assert soundfile.info(tmp_path / "out.wav").duration == 0.25 * len(cuecard.tts.clauses) > 0


async def test_talk_explains_a_file_without_speech(run_command, tmp_path):
    write_recording(tmp_path / "quiet.wav", generate_silence(0.2))
    (tmp_path / "text.wav").write_text("hello")
    for name, cause in [("quiet", "No speech"), ("text", "as audio"), ("absent", "No such file")]:
        assert_fails(await run_command("talk", "--wav", tmp_path / f"{name}.wav"), cause)


async def test_switch_takes_a_name_or_a_file(cuecard, run_command, tmp_path):
    (tmp_path / "shop.yml").write_text("name: shop\ninstructions: Sell.\ngreeting: We are open.")
    async with connect(cuecard.url) as client:
        result = await run_command("scenario", "switch", tmp_path / "shop.yml")
        assert result.stdout == "Switched 1 session to shop\n"
        assert await client.wait_for_reply() == "We are open."
        assert_fails(await run_command("scenario", "switch", "nope"), "no scenario 'nope'")


def test_scenarios_are_listed_and_checked_without_a_server(tmp_path, unreachable_url):
    names = [
        line["name"]
        for line in parse_json_lines(run_cli("scenario", "list", "--json", url=unreachable_url))
    ]
    assert "free-conversation" in names
    (tmp_path / "bad.yaml").write_text("name: bad")
    result = run_cli("scenario", "check", tmp_path / "bad.yaml")
    assert result.returncode == 1
    assert "instructions" in result.stdout


def test_a_missing_server_is_explained(unreachable_url):
    assert_fails(run_cli("chat", url=unreachable_url), unreachable_url, "cuecard up")


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert_fails(run_cli("up", "--port", port), f"port {port}", "in use", "--port")


@pytest.mark.parametrize("arguments", [("up", "--port", 0), ("models", "pull")])
def test_a_model_that_cannot_be_fetched_is_explained(
    arguments, small_models, tmp_path, unreachable_url
):
    settings = small_models | {"stt_model": "nobody/nothing", "data_dir": tmp_path}
    result = run_cli(*arguments, env={"HF_ENDPOINT": unreachable_url}, **settings)
    assert_fails(result, "Cannot get the model 'nobody/nothing'")


def test_settings_and_arguments_are_accepted_in_any_letter_case():
    result = run_cli("scenario", "schema", "WORLD")
    assert result.returncode == 0, result.stderr
    settings = Settings(log_level="INFO", log_format="Json", backend="LOCAL", language="HR")
    assert settings.model_dump(include={"log_level", "log_format", "backend", "language"}) == {
        "log_level": "info",
        "log_format": "json",
        "backend": "local",
        "language": "hr",
    }


def test_bad_settings_are_explained(tmp_path):
    assert_fails(run_cli("serve", "web"), "CUECARD_NATS_URL")
    (tmp_path / ".env").write_text("CUECARD_THREADS=many\r\n", encoding="utf-8-sig")
    assert_fails(run_cli("doctor", cwd=tmp_path), "threads", "integer")


def test_doctor_passes_a_valid_configuration_and_gives_hints_for_an_invalid_one(
    small_models, tmp_path, unreachable_url, nats_url, redis_url
):
    settings = small_models | {"url": unreachable_url, "nats_url": nats_url, "redis_url": redis_url}
    assert all(line["ok"] for line in parse_json_lines(run_cli("doctor", "--json", **settings)))
    settings |= {"models_dir": tmp_path, "redis_url": unreachable_url.replace("http", "redis")}
    result = run_cli("doctor", **settings)
    assert result.returncode == 1
    assert "cuecard models pull" in result.stdout
    assert "correct CUECARD_REDIS_URL" in result.stdout
