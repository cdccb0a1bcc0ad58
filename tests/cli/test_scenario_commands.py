"""The commands with which a scenario is checked, tested, stored and used."""

import asyncio
import json

from tests.support.client import connect
from tests.support.commands import parse_json_lines, run_cli
from tests.support.project import REPOSITORY_ROOT

QUIZ_YAML = "name: quiz\ninstructions: Q.\nstages:\n"
QUIZ_YAML += "- {name: a, ask: Two and two, expect: number, answer: 4}"


def test_the_bundled_scenarios_and_the_tutorial_pass_their_tests():
    assert len(parse_json_lines(run_cli("scenario", "test", "--json"))) > 4
    tutorial = run_cli("scenario", "test", REPOSITORY_ROOT / "docs/tutorial/scenarios", "--json")
    assert len(parse_json_lines(tutorial)) == 2


def test_a_failing_test_shows_the_turn_and_the_conversation(tmp_path):
    (tmp_path / "quiz.yml").write_text(QUIZ_YAML)
    assert "quiz.test.yaml" not in run_cli("scenario", "test", tmp_path).stdout
    (tmp_path / "quiz.test.yaml").write_text(
        "tests:\n- name: t\n  turns: [{say: five, stage: end}]"
    )
    result = run_cli("scenario", "test", tmp_path / "quiz.yml")
    assert result.returncode == 1
    assert "you: five" in result.stdout
    assert "turn 1: the stage is a, not end" in result.stdout


def test_check_applies_the_agents_rules_and_notes_a_missing_voice(tmp_path):
    (tmp_path / "quiz.yaml").write_text(f"{QUIZ_YAML}\nlanguage: hr")
    assert "No voice for 'hr'" in run_cli("scenario", "check", tmp_path / "quiz.yaml").stdout
    (tmp_path / "agent.yaml").write_text("never_say: two and two")
    assert "line 4" in run_cli("scenario", "check", tmp_path / "quiz.yaml").stdout


async def test_a_stored_scenario_yields_results_that_are_exported_and_erased(cuecard, tmp_path):
    async def run_command(*arguments, **options):
        result = await asyncio.to_thread(run_cli, *arguments, url=cuecard.url, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    (tmp_path / "quiz.yaml").write_text(
        f"{QUIZ_YAML}\nvariables: {{x: 1}}\nending: Got {{{{ x + 1 }}}}"
    )
    assert (
        await run_command("scenario", "store", tmp_path / "quiz.yaml") == "quiz is at version 1\n"
    )
    await run_command("user", "add", "ana", "--name", "Ana")
    await run_command("user", "add", "ana", "--scenario", "quiz")
    async with connect(cuecard.url, None, user="ana", output="text") as client:
        await client.wait_for_reply()
        await run_command("scenario", "set", "x=41", "--user", "ana")
        await client.request_reply("5")
        assert (await client.request_reply("4")).endswith("Got 42")
    assert "\nana,quiz,completed,,1,0,2,0," in await run_command("user", "results")
    assert json.loads(await run_command("user", "export", "ana"))["profile"]["name"] == "Ana"
    await run_command("user", "forget", "ana")
    assert await run_command("user", "list") == await run_command("user", "results", "--json") == ""
