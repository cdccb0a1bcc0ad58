"""A process for each service, on real NATS and Redis, with real models and the `openai` SDK."""

import asyncio
from contextlib import AsyncExitStack

import httpx2
import pytest

from cuecard_cli.devices.wav import read_recording
from testkit.datasets.word_error_rate import compute_word_error_rate
from testkit.harness.cluster import SERVICE_NAMES, run_cluster
from tests.support.client import TRANSCRIBED, connect, wait_until_equal
from tests.support.models import (
    RECORDING,
    assert_relevant_answer,
    generate_silence,
    resample_for_whisper,
)
from tests.support.operator import connect_operator


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, small_models):
    directory = tmp_path_factory.mktemp("deployed")
    with run_cluster(directory, small_models, (*SERVICE_NAMES, "gateway")) as cluster:
        yield cluster


async def get_session_count(replica):
    async with httpx2.AsyncClient() as http:
        metrics = (await http.get(f"{replica.url}/metrics")).text
    return float(metrics.split(f'cuecard_sessions{{service="{replica.service}"}} ')[1].split()[0])


async def test_a_recording_gets_a_relevant_spoken_answer(cluster, data, whisper):
    async with connect(cluster.url) as client:
        await client.send_audio(read_recording(data / RECORDING) + generate_silence(2))
        answer = await client.wait_for_reply()
    assert_relevant_answer(client.get_events(TRANSCRIBED)[-1]["transcript"], answer)
    transcript = await whisper.transcribe(resample_for_whisper(client.get_last_audio()))
    assert compute_word_error_rate([answer], [transcript.text]) < 0.35


async def test_two_gateways_serve_two_conversations_concurrently(cluster, piper):
    async def ask_for_capital(client, country, capital):
        await client.send_audio(
            (await piper.synthesize(f"What is the capital of {country}?")).pcm + generate_silence(2)
        )
        assert capital in await client.wait_for_reply()

    async def get_session_counts():
        return [await get_session_count(replica) for replica in cluster.get_replicas("gateway")]

    await wait_until_equal(get_session_counts, [0, 0])
    async with AsyncExitStack() as stack:
        clients = []
        while (
            0 in await get_session_counts()
        ):  # The last session is then the only one on its gateway.
            clients.append(await stack.enter_async_context(connect(cluster.url)))
        await asyncio.gather(
            ask_for_capital(clients[0], "France", "Paris"),
            ask_for_capital(clients[-1], "Italy", "Rome"),
        )


async def test_a_plain_nats_client_changes_the_scenario(cluster, whisper):
    closing = {"name": "closing", "greeting": "We close in five minutes.", "instructions": "Hurry."}
    async with connect_operator(cluster.nats_url) as publish_change, connect(cluster.url) as client:
        assert (await publish_change({"session": "*", "scenario": closing}))[0] == "changed"
        assert await client.wait_for_reply() == closing["greeting"]
    assert (
        "minutes" in (await whisper.transcribe(resample_for_whisper(client.get_last_audio()))).text
    )


def test_every_service_reports_health_and_no_log_contains_a_transcript(cluster):
    for replica in cluster.replicas:
        for path in ("healthz", "readyz", "metrics"):
            assert httpx2.get(f"{replica.url}/{path}").status_code == 200
        log = replica.child.log_path.read_text()
        assert "Traceback" not in log
        assert "capital" not in log
