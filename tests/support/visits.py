"""A quiz scenario, and helpers for an operator's requests about the newest session."""

import json

from playwright.async_api import expect

from cuecard_gateway.tts.protocol import SynthesizedAudio
from tests.support.browser import submit_message
from tests.support.client import wait_until_equal
from tests.support.models import generate_silence

QUIZ = {
    "name": "quiz",
    "instructions": "Hold a quiz.",
    "variables": {"topic": "general"},
    "lines": {"right": "Correct.", "wrong": "Incorrect."},
    "whenever": [{"heard": ["goodbye"], "to": "end"}],
    "stages": [
        {"name": "first", "ask": "What is 2 plus 3?", "expect": "number", "answer": "5"},
        {
            "name": "second",
            "say": "Now for {{ topic }} sums.",
            "ask": "What is 4 plus 3?",
            "expect": "number",
            "answer": "7",
        },
        {"name": "third", "ask": "What is 6 plus 3?", "expect": "number", "answer": "9"},
    ],
    "ending": "The quiz is over.",
}
# Longer than any test's timeout, so that the sentence is still playing.
LONG_SENTENCE_SECONDS = 90


def write_quiz(tmp_path, **overrides):
    """Return a scenarios directory that holds the quiz."""
    directory = tmp_path / "quiz-scenarios"
    directory.mkdir()
    (directory / "quiz.yaml").write_text(json.dumps(QUIZ | overrides))
    return directory


def prolong_sentence(cuecard, text):
    synthesize = cuecard.tts.synthesize

    async def synthesize_long_audio(clause, language=None):
        if text in clause:
            return SynthesizedAudio(generate_silence(LONG_SENTENCE_SECONDS))
        return await synthesize(clause, language)

    cuecard.tts.synthesize = synthesize_long_audio


async def get_session_id(cuecard):
    sessions = (await cuecard.http.get("/v1/sessions")).json()
    return max(sessions, key=lambda session: session["opened_at"])["session"]


async def get_session(cuecard):
    return (await cuecard.http.get(f"/v1/sessions/{await get_session_id(cuecard)}")).json()


async def start_quiz(cuecard, page):
    """Type a first message, and wait until the reply to it has asked the first question."""

    async def list_last_roles():
        history = (await get_session(cuecard))["history"]
        return [message["role"] for message in history[-2:] if not message["cut_off"]]

    await submit_message(page, "Hello")
    await expect(page.locator("#captions p").last).to_contain_text("2 plus 3")
    # That caption may belong to the greeting, which the message cancels.
    await wait_until_equal(list_last_roles, ["user", "assistant"])
    await expect(page.locator("#state")).to_have_text("Microphone off")


async def end_session(cuecard):
    await cuecard.http.delete(f"/v1/sessions/{await get_session_id(cuecard)}")


async def change_scenario(cuecard, scenario, **fields):
    change = {"session": await get_session_id(cuecard), "scenario": scenario, **fields}
    (await cuecard.http.post("/v1/scenario-changes", json=change)).raise_for_status()


async def begin_visit(cuecard, user):
    path = f"/v1/sessions/{await get_session_id(cuecard)}/visits"
    (await cuecard.http.post(path, json={"user": user})).raise_for_status()


async def add_user(cuecard, user, name):
    """Return the new user's sign-in code."""
    (await cuecard.http.put(f"/v1/users/{user}", json={"name": name})).raise_for_status()
    return (await cuecard.http.post(f"/v1/users/{user}/code")).json()["code"]
