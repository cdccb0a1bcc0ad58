"""No server's error text reaches the log, since it can quote user input."""

import asyncio
import re

import pytest
from structlog.testing import capture_logs

from testkit.fakes.openai.session import FakeRealtimeSession
from tests.support.client import connect
from tests.support.commands import run_server
from tests.support.model_server import PRIVATE_WORD, serve_model
from tests.support.models import generate_silence


async def test_no_error_text_of_a_chat_speech_or_transcription_server_is_logged(
    enter_context, speech, tmp_path
):
    llm, speech_server = await enter_context(serve_model()), await enter_context(serve_model())
    speech_server.failure = 500
    settings = {
        "llm_url": llm.url,
        "stt_url": speech_server.url,
        "tts_url": speech_server.url,
        "tts_model": "any",
    }
    command = run_server(tmp_path, log_level="debug", face_model=tmp_path, **settings)
    try:
        async with connect(await asyncio.to_thread(command.__enter__)) as client:
            for llm.failure in (400, 500, "text", "event", "malformed", None):
                await client.send_text(f"I am {PRIVATE_WORD}")
                await client.wait_for_event("error")
                await client.wait_for_event("response.done")
            await client.send_audio(speech + generate_silence(2))
            await client.wait_for_reply()
    finally:
        await asyncio.to_thread(command.__exit__, None, None, None)
    log = (tmp_path / "up.log").read_text()
    assert PRIVATE_WORD not in log
    assert f"The language model at {llm.url} failed: HTTP 400, server_error" in log
    assert f"The voice at {speech_server.url} failed: HTTP 500" in log
    assert f"Transcription at {speech_server.url} failed: HTTP 500" in log


@pytest.mark.parametrize("fault", ["invalid_value", "failed:server_error"])
async def test_no_text_of_a_realtime_error_is_logged(openai, start_hosted, monkeypatch, fault):
    def emit_with_quotation(session, kind, /, **fields):
        details = fields.get("response", {}).get("status_details") or fields
        if "error" in details:
            details["error"]["message"] = f"Bad input: {PRIVATE_WORD}"
        emit(session, kind, **fields)

    emit = FakeRealtimeSession._emit
    monkeypatch.setattr(FakeRealtimeSession, "_emit", emit_with_quotation)
    with capture_logs() as entries:
        async with connect((await start_hosted()).url) as client:
            openai.behavior.faults.append(fault)
            await client.request_reply(f"I am {PRIVATE_WORD}")
    assert PRIVATE_WORD not in str(entries)
    assert fault.removeprefix("failed:") in str(entries)


async def test_an_unexpected_error_is_logged_by_its_frames_alone(cuecard):
    cuecard.llm.response = ValueError(PRIVATE_WORD)
    cuecard.llm.response.__cause__ = KeyError(PRIVATE_WORD)
    with capture_logs() as entries:
        async with connect(cuecard.url) as client:
            await client.send_text("Hi")
            await client.wait_for_event("error")
    assert PRIVATE_WORD not in str(entries)
    assert re.search("KeyError.*in stream.*ValueError", str(entries))
