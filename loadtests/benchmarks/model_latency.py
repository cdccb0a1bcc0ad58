"""Measures each model's latency in isolation, and plots it next to a latency run's stages."""

import argparse
import asyncio
import json
import sys
import time
from contextlib import aclosing
from pathlib import Path
from statistics import median

import matplotlib.pyplot as plt
import soxr

from cuecard.media.pcm import REALTIME_SAMPLE_RATE, decode_pcm16
from cuecard.messages.tools import ChatMessage
from cuecard.settings import Settings
from cuecard_audio.preprocessing.resampler import SAMPLE_RATE
from cuecard_audio.service import load_whisper
from cuecard_gateway.llama_cpp.slot_allocator import SlotHandle
from cuecard_gateway.llm.protocol import LLM
from cuecard_gateway.model_factory import load_voice, open_llm
from cuecard_gateway.text.clause_splitter import ClauseSplitter
from loadtests.benchmarks.latency.systems import SYSTEM_PROMPT
from testkit.datasets.speech import MISSING_DATA_MESSAGE, Clip, get_data_directory
from testkit.datasets.turns import sample_held_out_clips

CLIP_COUNT = 40
STAGES = ("end_of_turn", "transcription", "first_token", "first_audio")
type StageSeconds = dict[str, float]


async def _generate_first_clause(
    llm: LLM, messages: list[ChatMessage], slot: SlotHandle
) -> tuple[float, str]:
    """Return the time of the first token, and the first clause for TTS."""
    splitter, first_token_at = ClauseSplitter(), 0.0
    async with aclosing(llm.stream_reply(messages, slot)) as tokens:
        async for token in tokens:
            first_token_at = first_token_at or time.monotonic()
            for clause in splitter.push_text(token):
                return first_token_at, clause
    return first_token_at, "".join(splitter.flush())


async def measure_models(clips: list[Clip]) -> list[StageSeconds]:
    settings, slot, rows = Settings(), SlotHandle(), []
    whisper, tts = load_whisper(settings), load_voice(settings)
    system_message = ChatMessage(role="system", content=SYSTEM_PROMPT)
    async with open_llm(settings) as llm:
        for clip in clips:
            await llm.prefill_cache([system_message], slot)
            speech = decode_pcm16(clip.pcm)[
                : round((clip.voice_end_seconds + 0.1) * REALTIME_SAMPLE_RATE)
            ]
            samples = soxr.resample(speech, REALTIME_SAMPLE_RATE, SAMPLE_RATE)
            started_at = time.monotonic()
            user_message = ChatMessage(
                role="user", content=(await whisper.transcribe(samples)).text
            )
            transcribed_at = time.monotonic()
            first_token_at, clause = await _generate_first_clause(
                llm, [system_message, user_message], slot
            )
            await tts.synthesize(clause)
            durations = (
                0,
                transcribed_at - started_at,
                first_token_at - transcribed_at,
                time.monotonic() - first_token_at,
            )
            rows.append(dict(zip(STAGES, durations, strict=True)))
    return rows


def plot_stages(bars: dict[str, StageSeconds], path: Path) -> None:
    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(8, 2.6), layout="constrained")
    for index, stage in enumerate(STAGES):
        left = [sum(bar[earlier] for earlier in STAGES[:index]) for bar in bars.values()]
        widths = [bar[stage] for bar in bars.values()]
        axes.barh(list(bars), widths, left=left, label=stage.replace("_", " "))
    axes.invert_yaxis()
    axes.set_xlabel("Seconds, the median of each stage")
    figure.legend(loc="outside upper center", ncols=len(STAGES), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("turns", type=Path, help="The turns.json file of a latency run")
    options = parser.parse_args()
    turns = [
        turn["stages"]
        for turn in json.loads(options.turns.read_bytes())
        if turn["system"] == "cuecard" and turn["stages"] and turn["seconds"]
    ]
    data_directory = get_data_directory() or sys.exit(MISSING_DATA_MESSAGE)
    groups = {
        "The models alone": asyncio.run(
            measure_models(sample_held_out_clips(data_directory, CLIP_COUNT, seed=0))
        ),
        "Turns that sound finished": [turn for turn in turns if turn["end_of_turn"] < 0.3],
        "Turns that wait": [turn for turn in turns if turn["end_of_turn"] >= 0.3],
    }
    bars = {
        name: {stage: round(median(row[stage] for row in rows), 3) for stage in STAGES}
        for name, rows in groups.items()
    }
    plot_stages(bars, options.turns.with_name("stages.svg"))
    print(json.dumps(bars))


if __name__ == "__main__":
    main()
