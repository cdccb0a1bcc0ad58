"""Runs `cuecard chat` on standard input, and `cuecard talk --wav` on a recording."""

import asyncio
from pathlib import Path

from cuecard.errors import CuecardError
from cuecard_cli.commands.conversation.session import (
    IDLE_TIMEOUT_SECONDS,
    open_conversation,
    read_stdin_lines,
)


def run_chat(*, as_json: bool, **session_options: str | None) -> None:
    async def run_conversation() -> None:
        async with open_conversation(
            None, output="text", as_json=as_json, **session_options
        ) as session:
            async for text in read_stdin_lines():
                if text:
                    session.reply_finished.clear()
                    await session.client.send_text(text)
                    await session.reply_finished.wait()
            await session.wait_for_robot_task()

    asyncio.run(run_conversation())


def run_recorded_conversation(
    input_path: Path, output_path: Path | None, *, as_json: bool, **session_options: str | None
) -> None:
    from cuecard_cli.devices import wav  # Imports NumPy, which `chat` does not need.

    pcm = wav.read_recording(input_path)

    async def run_conversation() -> bytes:
        async with open_conversation(None, as_json=as_json, **session_options) as session:
            unsent_bytes, idle_seconds = len(pcm), 0.0
            async for frame in wav.stream_in_real_time(pcm):
                await session.client.send_audio(frame)
                unsent_bytes -= len(frame)
                is_busy = unsent_bytes > 0 or session.is_busy
                idle_seconds = 0 if is_busy else idle_seconds + wav.FRAME_SECONDS
                if idle_seconds > IDLE_TIMEOUT_SECONDS:
                    break
            session.flush_user_transcript()
        if not session.turn_count:
            raise CuecardError(f"No speech was heard in {input_path}.")
        return bytes(session.audio)

    reply_pcm = asyncio.run(run_conversation())
    if output_path:
        wav.write_recording(output_path, reply_pcm)
