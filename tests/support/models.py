"""Settings for the smallest real models, and scripted fakes of the STT, LLM and TTS."""

import asyncio
import json
import re
from itertools import takewhile

import soxr

from cuecard.errors import ModelError
from cuecard.media.pcm import decode_pcm16
from cuecard_audio.stt.protocol import Transcript
from cuecard_gateway.tts.protocol import SynthesizedAudio
from testkit.fakes.models import TONE_PCM

SMALL_MODELS = {
    "stt_model": "openai/whisper-tiny",
    "llm_model": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "llm_temperature": 0,
    "reply_tokens": 20,
}
# A real recording of "Where in South Africa are you from?", which those models get right.
RECORDING = "speech/speechocean762/024510164.wav"


def assert_relevant_answer(transcript, answer):
    assert "south africa" in transcript.lower()
    assert re.search(r"(?i)\bafrica|\bI('m| am| come) (\w+ )?from \w", answer), answer


def generate_silence(seconds):
    return bytes(round(seconds * 24_000) * 2)


def resample_for_whisper(pcm):
    return soxr.resample(decode_pcm16(pcm), 24_000, 16_000)


class ScriptedSTT:
    """Returns `transcript` for any audio."""

    def __init__(self):
        self.transcript = "Hello there."
        self.language = None

    async def transcribe(self, samples, language=None, get_priority=None, hints=None):
        self.language = language
        return Transcript(self.transcript, sentence_end_probability=1)


class ScriptedLLM:
    """Streams `response`, or by default the system prompt's last word and then the user's text."""

    has_slots = False
    token_timeout_seconds = 120

    def __init__(self):
        self.response = None
        self.prompts = asyncio.Queue()
        self.generation_allowed = asyncio.Event()
        self.generation_allowed.set()
        self.completion_allowed = asyncio.Event()
        self.completion_allowed.set()
        self.tool_choice = {"name": "chat", "arguments": {}}
        self.goal = {"do": "talk"}

    def record_timeout(self, seconds):
        return ModelError(f"no token in {seconds} s")

    async def stream_completion(self, messages, max_tokens, allow_reasoning, schema=None):
        """Echo the prompt's last line as a note, or yield the robot `goal` if `schema` is given."""
        await self.completion_allowed.wait()
        if schema:
            yield json.dumps(self.goal(messages) if callable(self.goal) else self.goal)
            return
        yield f"Noted: {messages[-1].content.splitlines()[-1]}"

    async def score_continuations(self, request):
        return [1 / len(request.continuations)] * len(request.continuations)

    async def stream_reply(self, messages, slot, schema=None, *, recap_exchange_count=0):
        if schema:
            yield json.dumps(
                self.tool_choice(messages) if callable(self.tool_choice) else self.tool_choice
            )
            return
        self.prompts.put_nowait(messages)
        await self.generation_allowed.wait()
        if isinstance(self.response, Exception):
            raise self.response
        last_instruction_word = messages[0].content.split()[-1].strip(".")
        response = self.response(messages) if callable(self.response) else self.response
        user_messages = takewhile(lambda message: message.role == "user", reversed(messages))
        user_text = " ".join(reversed([message.content for message in user_messages]))
        for token in re.findall(r"\s*\S+", response or f"{last_instruction_word} {user_text}"):
            yield token


class ScriptedTTS:
    """Records each clause, and returns a 250 ms tone for it."""

    language = "en"

    def __init__(self):
        self.clauses = []

    async def synthesize(self, clause, language=None):
        self.clauses.append(clause)
        return SynthesizedAudio(TONE_PCM)
