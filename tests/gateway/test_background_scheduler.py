"""Background completions, continuation scoring, and the fallback between voices."""

import asyncio
import json

import pytest
from pydantic import SecretStr

from cuecard.errors import InvalidArgumentError, ModelError
from cuecard.inference.openai_client import create_api_client
from cuecard.messages.tools import ChatMessage, RequestCompletion, ScoreContinuations
from cuecard.settings import Settings
from cuecard_gateway.llama_cpp.server_process import start_llama_server
from cuecard_gateway.llm.background_scheduler import BackgroundScheduler
from cuecard_gateway.llm.openai_compatible import OpenAICompatibleLLM
from cuecard_gateway.tts.voice_registry import VoiceRegistry
from tests.support.models import ScriptedTTS

CAPITAL_QUESTION = [ChatMessage(role="user", content="What is the capital of France?")]
CITY_SCORING_REQUEST = ScoreContinuations(
    messages=CAPITAL_QUESTION,
    begun="The capital of France is",
    continuations=[" Rome.", " Paris.", " Paris", " Paris Hilton."],
    best=2,
    seconds=60,
)


class SlowLLM:
    """A fake LLM that takes 5 s for a completion, and records when each one starts."""

    has_slots = True

    def __init__(self):
        self.start_times = []

    async def stream_completion(self, messages, max_tokens, allow_reasoning, schema):
        self.start_times.append(round(asyncio.get_running_loop().time()))
        await asyncio.sleep(5)
        yield "Done."


@pytest.mark.looptime
@pytest.mark.parametrize(("turn_ends_at", "expected_start_times"), [(4, [0, 4]), (999, [0, 30])])
async def test_a_turn_preempts_a_request_for_at_most_half_of_its_timeout(
    turn_ends_at, expected_start_times
):
    llm, loop = SlowLLM(), asyncio.get_running_loop()
    scheduler = BackgroundScheduler(llm)
    loop.call_at(2, scheduler.report_activity, "turn", True)
    loop.call_at(turn_ends_at, scheduler.report_activity, "turn", False)
    request = RequestCompletion(messages=[], max_tokens=1, seconds=60)
    assert (await scheduler.generate_completion(request)).text
    assert llm.start_times == expected_start_times


async def test_a_real_model_follows_a_schema_and_scores_continuations(small_models):
    settings = Settings(**small_models, threads=1)
    server = start_llama_server(settings, "key")
    async with OpenAICompatibleLLM.open(
        create_api_client(server.url, SecretStr("key")), settings
    ) as llm:
        scheduler = BackgroundScheduler(llm)
        schema = {"enum": ["north", "south"]}
        request = RequestCompletion(
            messages=CAPITAL_QUESTION, max_tokens=9, json_schema=schema, seconds=60
        )
        assert json.loads((await scheduler.generate_completion(request)).text) in schema["enum"]
        rome, sentence, word, person = (
            await scheduler.score_continuations(CITY_SCORING_REQUEST)
        ).probabilities
    assert 1 > word > sentence > 0.1
    assert rome == person == 0


async def test_scoring_is_rejected_for_a_provider_that_lacks_it():
    async with create_api_client("http://model.invalid/v1", None) as client:
        scheduler = BackgroundScheduler(OpenAICompatibleLLM(client, "any", Settings(), "ollama"))
        with pytest.raises(InvalidArgumentError, match="log probabilities"):
            await scheduler.score_continuations(CITY_SCORING_REQUEST)


async def test_a_missing_voice_or_language_falls_back_with_a_notice():
    default, german = ScriptedTTS(), ScriptedTTS()
    german.language = "de"

    def load_voice(name):
        if name != "de_DE-a-low":
            raise ModelError("no such voice")
        return german

    registry = VoiceRegistry(default, "en_US-a-low", load_voice)
    assert await registry.select_voice("de_DE-a-low", "de") == (german, None)
    assert await registry.select_voice(None, "en") == (default, None)
    for name, expected_notice in (
        (None, "no voice for the language 'hr'"),
        ("hr_HR-a-low", "not available"),
    ):
        voice, notice = await registry.select_voice(name, "hr")
        assert voice is default
        assert expected_notice in notice


@pytest.mark.parametrize("language", ["hr", "zzz"])
async def test_a_voice_synthesizes_a_foreign_or_unknown_language(piper, language):
    assert len((await piper.synthesize("Mačka mirno spava.", language)).pcm) > 24_000
