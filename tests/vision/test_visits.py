"""Tests how face recognition starts, confirms and ends visits."""

import asyncio
import base64
import re

import httpx2
import pytest

from cuecard_vision.faces.recognizer import FaceRecognizer
from testkit.harness.cluster import INSTANT_FAKES_COMMAND, run_cluster
from tests.support.client import connect, wait_until_equal
from tests.support.commands import parse_json_lines, run_cli
from tests.support.faces import enroll_face, identify_face, render_cached_frame, stream_camera

RESTARTING_SCENARIO = """name: once
instructions: Ask.
stages: [{name: a, ask: Ready}]
ending: Bye.
after_ending: restart"""
PROFILES = {
    "ana": {"name": "Ana", "biography": "Keeps owls.", "constraints": ["Whisper."]},
    "bo": {"name": "Bo", "scenario": "math-tutor"},
}


@pytest.fixture
async def cuecard(start_cuecard, face_model, people, scenarios):
    (scenarios / "bank.yaml").write_text(
        "name: bank\ninstructions: a\ngreeting: For <{{ user.id }}>."
    )
    cuecard = await start_cuecard(
        face_model=face_model, absence_seconds=1.5, scenarios_dir=scenarios
    )
    for user, profile in PROFILES.items():
        await cuecard.http.put(f"/v1/users/{user}", json=profile)
        await enroll_face(cuecard, user, people[user].enrollment_image)
    return cuecard


@pytest.fixture
def kiosk(cuecard, enter_context):
    async def connect_kiosk(scenario=None, **options):
        client = await enter_context(
            connect(cuecard.url, scenario, output="text", events="cuecard", **options)
        )
        client.show = await enter_context(stream_camera(client))
        return client

    return connect_kiosk


async def capture_prompt(cuecard, client):
    await client.request_reply("Tell me a joke")
    prompts = [cuecard.llm.prompts.get_nowait() for _ in range(cuecard.llm.prompts.qsize())]
    return " ".join(message.content for message in prompts[-1])


async def export_user(cuecard, user):
    return (await cuecard.http.get(f"/v1/users/{user}/export")).json()


async def test_memory_is_neither_read_nor_written_until_they_confirm(cuecard, kiosk, people):
    async def get_summary():
        return (await export_user(cuecard, "ana"))["summary"]

    async with connect(cuecard.url, user="ana", output="text") as client:
        await client.request_reply("My rabbit is Thumper")
    await wait_until_equal(get_summary, 'The user said: "My rabbit is Thumper"')
    client = await kiosk()
    client.show(people["ana"])
    assert await client.wait_for_reply() == "Hello, Ana! Is that you?"
    assert re.findall("Ana|Whisper|owls|Thumper", await capture_prompt(cuecard, client))[:2] == [
        "Ana",
        "Whisper",
    ]
    await cuecard.http.put("/v1/users/ana", json=PROFILES["ana"] | {"never_say": ["spider"]})
    assert not re.search("owls|Thumper", await capture_prompt(cuecard, client))
    private_change = {"user": "ana", "variables": {"diagnosis": "epilepsy"}}
    assert (await cuecard.http.post("/v1/scenario-changes", json=private_change)).status_code == 422
    await client.request_reply("My dad hits me")
    assert (await export_user(cuecard, "ana"))["alerts"] == []
    assert await client.request_reply("Spider") == "Let's talk about something else."
    cuecard.llm.completion_allowed.clear()
    client.show()
    await client.wait_for_event("cuecard.visit")
    assert (await export_user(cuecard, "ana"))["unsummarised"] == []
    client.show(people["ana"])
    await client.wait_for_reply()
    assert await client.request_reply("Yes, it's me") == "Good to see you."
    assert re.search("(?s)owls.*Thumper", await capture_prompt(cuecard, client))
    assert abs(client.get_events("cuecard.face")[-1]["x"]) < 0.1


async def test_a_lesson_resumes_only_after_identity_confirmation(cuecard, kiosk, people):
    client = await kiosk()

    async def reappear_and_reply(text):
        client.show(people["bo"])
        await client.wait_for_reply()
        reply = await client.request_reply(text)
        client.show(people["cy"])
        while (await client.wait_for_event("cuecard.presence"))["user"]:
            pass
        return reply

    assert (await reappear_and_reply("Yes")).startswith("Good to see you. Hello Bo!")
    assert (await reappear_and_reply("What is this place")).startswith("Hello Bo!")
    assert (await reappear_and_reply("Yeah")).startswith("Good to see you. Welcome back.")
    assert len((await export_user(cuecard, "bo"))["results"]) == 1


async def test_a_denied_identity_continues_anonymously(cuecard, kiosk, people):
    client = await kiosk()
    client.show(people["bo"])
    await client.wait_for_reply()
    assert await client.request_reply("No, I'm his brother") == "Sorry, my mistake."
    visit = await client.wait_for_event("cuecard.visit")
    assert visit["user"] is None
    assert visit["scenario"] == "free-conversation"
    assert "Bo" not in await capture_prompt(cuecard, client)


async def test_only_a_sign_in_code_exposes_the_user_id_to_templates(cuecard, kiosk, people):
    old_code, code = [
        (await cuecard.http.post("/v1/users/ana/code")).json()["code"] for _ in range(2)
    ]
    client = await kiosk("bank")
    assert await client.wait_for_reply() == "For <>."
    await client.connection.send({"type": "cuecard.sign_in", "code": old_code})
    assert (await client.wait_for_event("error"))["error"]["code"] == "wrong_code"
    await client.connection.send({"type": "cuecard.sign_in", "code": f" {code.lower()} "})
    assert await client.wait_for_reply() == "For <ana>."
    client.show(people["cy"])  # A user who signs in with a code need not be enrolled.
    while (await client.wait_for_event("cuecard.presence"))["event"] != "arrived":
        pass
    assert "owls" in await capture_prompt(cuecard, client)
    client.show(people["ana"])
    await client.wait_for_event("cuecard.presence")
    await client.connection.send({"type": "cuecard.sign_out"})
    assert await client.wait_for_reply() == "For <>."
    client.show(people["cy"])
    await client.wait_for_reply()
    client.show(people["ana"])
    await client.wait_for_reply()
    assert await client.request_reply("Yes") == "Good to see you. For <>."


@pytest.mark.parametrize("next_person", [None, "di"], ids=["an empty room", "another face"])
async def test_a_sign_in_does_not_outlast_a_gap_in_the_frames(cuecard, people, next_person):
    async def wait_for_presence(event):
        while (await client.wait_for_event("cuecard.presence"))["event"] != event:
            pass

    async with connect(cuecard.url, output="text", events="cuecard") as client:
        session = f"/v1/sessions/{client.session}"
        await cuecard.http.post(f"{session}/visits", json={"user": "ana"})
        async with stream_camera(client) as show:
            show(people["cy"])
            await wait_for_presence("arrived")
        await wait_for_presence("unseen")
        assert (await cuecard.http.get(session)).json()["user"] == "ana"
        async with stream_camera(client) as show:
            show(people.get(next_person))
            await wait_for_presence("arrived" if next_person else "left")
        assert (await cuecard.http.get(session)).json()["user"] is None


async def test_someone_still_in_view_after_an_ending_is_asked_again(
    cuecard, kiosk, people, scenarios
):
    (scenarios / "once.yaml").write_text(RESTARTING_SCENARIO)
    client = await kiosk("once")
    await client.wait_for_reply()
    client.show(people["ana"])
    await client.wait_for_reply()
    await client.request_reply("Yes")
    assert await client.request_reply("Ready") == "Bye."
    assert (await client.wait_for_event("cuecard.visit"))["user"] == "ana"
    assert await client.request_reply("Hello") == "Hello, Ana! Is that you?"


async def test_an_additional_image_does_not_widen_consent(cuecard, people):
    await enroll_face(cuecard, "cy", people["cy"].enrollment_image, group="lobby")
    await enroll_face(cuecard, "cy", people["cy"].camera_image)
    enrollments = (await export_user(cuecard, "cy"))["faces"]["enrolments"]
    assert [enrollment["groups"] for enrollment in enrollments] == [["lobby"]] * 2


async def test_a_token_for_one_person_identifies_no_other(cuecard, kiosk, people):
    token = (await cuecard.http.post("/v1/tokens", json={"user": "ana"})).json()["token"]
    client = await kiosk(token=token)
    client.show(people["bo"])
    assert (await client.wait_for_event("cuecard.presence"))["user"] is None


async def test_erasing_the_user_in_view_starts_an_anonymous_visit(cuecard, kiosk, people):
    client = await kiosk()
    client.show(people["ana"])
    await client.wait_for_reply()
    assert (await cuecard.http.delete("/v1/users/ana")).status_code == 204
    assert (await client.wait_for_event("cuecard.visit"))["user"] is None
    assert "Ana" not in await capture_prompt(cuecard, client)
    assert (await cuecard.http.get("/v1/users")).json() == ["bo"]


async def test_an_invalid_frame_is_reported_once_and_later_frames_are_processed(cuecard, people):
    async with connect(cuecard.url, output="text", events="cuecard") as client:
        truncated_frame = base64.b64encode(render_cached_frame(())[:3000]).decode()
        while not client.get_events("cuecard.notice"):
            await client.connection.send({"type": "cuecard.camera.frame", "image": truncated_frame})
            await client.request_reply("Hi")
        await client.connection.send({"type": "cuecard.camera.frame", "image": "A" * 800_000})
        assert "524288" in (await client.wait_for_event("error"))["error"]["message"]
        async with stream_camera(client) as show:
            show(people["ana"])
            assert "Ana" in await client.wait_for_reply()
    (notice,) = client.get_events("cuecard.notice")
    assert "whole JPEG" in notice["message"]


async def test_the_cli_reads_camera_frames_from_a_file(cuecard, people):
    arguments = ("chat", "--json", "--camera-from", people["ana"].camera_image)
    result = await asyncio.to_thread(run_cli, *arguments, stdin="Yes", url=cuecard.url)
    texts = [line["text"] for line in parse_json_lines(result)]
    assert texts == ["Hello, Ana! Is that you?", "Good to see you."]


async def test_a_missing_face_model_is_reported_once_and_conversation_works(
    start_cuecard, people, monkeypatch
):
    async def record_attempt(recognizer):
        attempts.put_nowait(None)
        return await get_models(recognizer)

    cuecard, attempts, get_models = (
        await start_cuecard(),
        asyncio.Queue(),
        FaceRecognizer.get_models,
    )
    async with (
        connect(cuecard.url, output="text", events="cuecard") as client,
        stream_camera(client),
    ):
        assert "CUECARD_FACE_MODEL" in (await client.wait_for_event("cuecard.notice"))["message"]
        monkeypatch.setattr(FaceRecognizer, "get_models", record_attempt)
        for _ in range(2):  # The second frame starts only after the first one's error is handled.
            await attempts.get()
        assert await client.request_reply("Hi") == "know Hi"
    assert len(client.get_events("cuecard.notice")) == 1
    assert (
        "CUECARD_FACE_MODEL" in (await enroll_face(cuecard, "ana", people["ana"].camera_image)).text
    )


async def test_erasure_reaches_every_replica_and_completes_when_vision_returns(
    face_model, people, tmp_path
):
    with run_cluster(
        tmp_path, {"face_model": face_model}, serve_command=INSTANT_FAKES_COMMAND
    ) as cluster:
        await asyncio.to_thread(cluster.start_replicas, "vision")
        async with httpx2.AsyncClient(base_url=cluster.url) as cluster.http:
            for user in ("ana", "bo"):
                await enroll_face(cluster, user, people[user].enrollment_image)
            assert {await identify_face(cluster, people["ana"].camera_image) for _ in range(6)} == {
                "ana"
            }
            await cluster.http.delete("/v1/users/ana")
            assert {await identify_face(cluster, people["ana"].camera_image) for _ in range(6)} == {
                None
            }
            for replica in cluster.get_replicas("vision"):
                replica.child.process.terminate()
                replica.child.process.wait()
            response = await cluster.http.delete("/v1/users/bo")
            assert response.status_code == 503
            assert "vision" in response.text
            async with connect(cluster.url, events="cuecard") as client, stream_camera(client):
                assert "not running" in (await client.wait_for_event("cuecard.notice"))["message"]
                assert await client.request_reply("Hi") == "Yes, that is right."
            await asyncio.to_thread(cluster.start_replicas, "vision")
            assert await identify_face(cluster, people["bo"].camera_image) is None

            async def list_erasures():
                return (await cluster.http.get("/v1/erasures")).json()

            await wait_until_equal(list_erasures, [])
