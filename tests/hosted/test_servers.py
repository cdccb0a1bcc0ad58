"""Remote LLM, TTS and STT servers, and the checks that `cuecard doctor` runs on them."""

import asyncio
import json

import numpy as np
import pytest
from pydantic import SecretStr

from cuecard.errors import ModelError
from cuecard.inference.openai_client import create_api_client
from cuecard.messages.tools import ChatMessage
from cuecard.settings import Settings
from cuecard_audio.service import open_stt
from cuecard_gateway.guardrails.moderation_client import ModerationClient
from cuecard_gateway.llama_cpp.slot_allocator import SlotHandle
from cuecard_gateway.llm.openai_compatible import OpenAICompatibleLLM
from cuecard_gateway.llm.providers import build_sampling_options, detect_provider
from cuecard_gateway.model_factory import open_voice_registry
from cuecard_prompt.understanding.embedder import fetch_embedding_model
from testkit.fakes.openai.server import CHAT_MODELS, FAKE_API_KEY
from testkit.harness.processes import find_free_port
from tests.support.client import connect
from tests.support.commands import parse_json_lines, run_cli, run_server
from tests.support.endpoint import serve_endpoint
from tests.support.hosted import decode_words
from tests.support.models import generate_silence

MESSAGES = [ChatMessage(role="user", content="Hi")]


def build_remote_settings(openai):
    """Return settings that point the STT, LLM and TTS at the fake OpenAI server."""
    models = {"stt": "gpt-transcribe", "llm": "gpt-5.5", "tts": "kokoro"}
    return {"tts_voice": "marin"} | {
        f"{role}_{name}": value
        for role, model in models.items()
        for name, value in (("url", openai.url), ("api_key", FAKE_API_KEY), ("model", model))
    }


@pytest.mark.parametrize("model", CHAT_MODELS)
@pytest.mark.parametrize("schema", [None, {"anyOf": [{"type": "object"}]}])
async def test_each_openai_model_gets_only_the_parameters_that_it_takes(openai, model, schema):
    client = create_api_client(openai.url, SecretStr(FAKE_API_KEY))
    async with OpenAICompatibleLLM.open(client, Settings(llm_model=model)) as llm:
        for tokens in (
            llm.stream_reply(MESSAGES, SlotHandle(), schema),
            llm.stream_completion(MESSAGES, 50, allow_reasoning=True),
        ):
            assert [token async for token in tokens] == ["Noted: Hi"]


@pytest.mark.parametrize("owner", ["library", "vllm", "llamacpp"])
def test_a_local_server_gets_max_tokens_a_temperature_and_no_reasoning(owner):
    options = build_sampling_options(
        detect_provider({owner}), "any", 20, 0.6, allow_reasoning=False
    )
    assert options == {"max_tokens": 20, "temperature": 0.6, "reasoning_effort": "none"}


async def test_consecutive_messages_of_one_role_are_merged(openai):
    client = create_api_client(openai.url, SecretStr(FAKE_API_KEY))
    async with OpenAICompatibleLLM.open(client, Settings(llm_model="gpt-5.4")) as llm:
        assert [token async for token in llm.stream_reply(MESSAGES * 2, SlotHandle())] == [
            "Noted: Hi Hi"
        ]


async def test_a_key_for_openai_goes_to_no_other_server(enter_context, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    server = await enter_context(serve_endpoint())
    server.build_response = lambda _: {"data": []}
    async with OpenAICompatibleLLM.open(create_api_client(server.url, None), Settings()):
        assert "sk-private" not in str(server.requests.get_nowait())


async def test_a_speech_response_that_is_not_wav_is_an_error(enter_context):
    server = await enter_context(serve_endpoint())
    async with open_voice_registry(Settings(tts_url=server.url, tts_model="any")) as registry:
        voice, _ = await registry.select_voice(None, "en")
        with pytest.raises(ModelError, match="WAV"):
            await voice.synthesize("Hello.")


@pytest.mark.parametrize(
    ("results", "expected"),
    [
        ([{"flagged": False}], None),
        ([{"flagged": True, "categories": {"self-harm/other": True}}], "distress"),
        ([{"flagged": None}], "unsuitable"),
        ([{}], "unsuitable"),
        ([], "unsuitable"),
        ("fine", "unsuitable"),
    ],
)
async def test_moderation_passes_only_text_that_is_explicitly_unflagged(
    enter_context, results, expected
):
    server = await enter_context(serve_endpoint())
    server.build_response = lambda _: {"results": results}
    async with ModerationClient.open(Settings(moderation_url=server.url)) as client:
        assert await client.classify_text("Hi", category_on_error="unsuitable") == expected


async def test_a_transcription_request_includes_the_language(openai):
    async with open_stt(Settings(**build_remote_settings(openai))) as stt:
        assert (await stt.transcribe(np.zeros(8000, np.float32), "hr")).text == "Heard from afar."
    assert openai.requests[0]["languages[]"] == "hr"
    assert openai.requests[0]["file"] == 0.5


@pytest.mark.parametrize("backend", ["local", "openai"])
async def test_a_conversation_works_without_local_speech_and_language_models(
    openai, speech, tmp_path, backend
):
    settings = build_remote_settings(openai) | openai.settings | {"backend": backend}
    if backend == "openai":
        settings = {
            name: value for name, value in settings.items() if not name.startswith(("llm", "tts"))
        }
    settings["embedding_model"] = fetch_embedding_model(Settings())
    server = run_server(tmp_path, models_dir=tmp_path / "models", face_model=tmp_path, **settings)
    try:
        async with connect(await asyncio.to_thread(server.__enter__)) as client:
            await client.send_audio(speech + generate_silence(2))
            reply_text = await client.wait_for_reply()
    finally:
        await asyncio.to_thread(server.__exit__, None, None, None)
    assert (
        reply_text == {"local": "Noted: Heard from afar.", "openai": "Yes, that is right."}[backend]
    )
    assert decode_words(client.get_last_audio(), reply_text) == reply_text
    assert not (tmp_path / "models").exists()


async def test_doctor_tries_each_key_name_and_address(openai, tmp_path):
    closed_port_url = f"http://127.0.0.1:{find_free_port()}"
    valid_settings = (
        openai.settings | build_remote_settings(openai) | {"failover": True, "url": closed_port_url}
    )

    async def run_doctor(**overrides):
        return await asyncio.to_thread(
            run_cli, "doctor", "--json", data_dir=tmp_path, **valid_settings | overrides
        )

    result = await run_doctor(realtime_model="gpt-realtime-1.5")
    passed = {line["check"]: line["detail"] for line in parse_json_lines(result)}
    assert {"realtime", "lines", "reasoning", "stt", "llm", "tts"} < set(passed)
    assert "2099-01-06" in passed["realtime"]
    result = await run_doctor(
        realtime_model="gpt-realtime",
        reasoning_model="gpt-5",
        stt_api_key="sk-old",
        tts_url=closed_port_url,
    )
    lines = map(json.loads, result.stdout.splitlines())
    failed = {line["check"]: line["detail"] for line in lines if not line["ok"]}
    expected_causes = {
        "realtime": "404",
        "reasoning": "gpt-5` does not",
        "stt": "401",
        "tts": closed_port_url,
    }
    assert set(failed) == set(expected_causes)
    assert all(expected_causes[check] in detail for check, detail in failed.items()), failed
    assert "sk-old" not in result.stdout
