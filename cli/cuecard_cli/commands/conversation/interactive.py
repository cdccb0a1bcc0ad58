"""Runs `cuecard talk` on a live microphone and speaker."""

import asyncio
import base64
import math
import sys
from typing import NoReturn

from rich.console import Console
from rich.live import Live

from cuecard.concurrency.tasks import run_until_first_completes
from cuecard.media.pcm import decode_pcm16
from cuecard_cli.client.connections import RealtimeClient, RealtimeEvent
from cuecard_cli.commands.conversation.session import open_conversation, read_stdin_lines
from cuecard_cli.devices.audio import AudioDevices, DeviceSelector, query_devices
from cuecard_cli.output import print_notice, print_result

METER_WIDTH_CHARACTERS = 20
METER_RANGE_DECIBELS = 60


def list_devices(*, as_json: bool) -> None:
    for device in query_devices():
        roles = " and ".join(role for role in ("microphone", "speaker") if device[role])
        print_result(f"{device['number']:3}  {device['name']} ({roles})", device, as_json=as_json)


class LiveConversation:
    """Streams the microphone to a session, plays its replies, and shows a level meter."""

    def __init__(self, *, push_to_talk: bool) -> None:
        self._devices = AudioDevices()
        self._push_to_talk = push_to_talk
        self._is_sending = not push_to_talk
        self._state = "listening"
        self._level = 0.0

    async def run(
        self,
        microphone: DeviceSelector,
        speaker: DeviceSelector,
        *,
        as_json: bool,
        **query: str | None,
    ) -> None:
        display = Live(
            console=Console(stderr=True),
            get_renderable=self._render_status,
            refresh_per_second=12,
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
        )
        with self._devices.open_streams(microphone, speaker), display:
            async with open_conversation(self._handle_event, as_json=as_json, **query) as session:
                print_notice("Ctrl-C ends the conversation.")
                key_jobs = [self._handle_push_to_talk(session.client)] if self._push_to_talk else []
                await run_until_first_completes(self._stream_microphone(session.client), *key_jobs)

    def _handle_event(self, event: RealtimeEvent) -> None:
        match event:
            case {"type": "response.output_audio.delta", "delta": delta}:
                self._devices.play(base64.b64decode(delta))
            case {"type": "response.done", "response": {"status": "cancelled"}}:
                self._devices.clear_playback()
            case {"type": "cuecard.state", "state": state}:
                self._state = state

    async def _stream_microphone(self, client: RealtimeClient) -> NoReturn:
        while not self._devices.frames.empty():  # Discard audio from before the session opened.
            self._devices.frames.get_nowait()
        while True:
            frame = await self._devices.frames.get()
            self._level = max(float(decode_pcm16(frame).std()), self._level * 0.9)
            if self._is_sending:
                await client.send_audio(frame)

    async def _handle_push_to_talk(self, client: RealtimeClient) -> None:
        """Toggle recording on Enter, because a terminal cannot detect a key release."""
        audio = {"input": {"turn_detection": None}}
        await client.send("session.update", session={"type": "realtime", "audio": audio})
        async for _ in read_stdin_lines():
            self._is_sending = not self._is_sending
            if not self._is_sending:
                await client.send("input_audio_buffer.commit")

    def _render_status(self) -> str:
        fraction = 1 + 20 * math.log10(self._level + 1e-9) / METER_RANGE_DECIBELS
        meter = ("█" * round(METER_WIDTH_CHARACTERS * fraction)).ljust(METER_WIDTH_CHARACTERS, "·")
        if not self._push_to_talk:
            return f"{meter}  {self._state}"
        return f"{meter}  " + (
            "recording; Enter sends" if self._is_sending else f"{self._state}; Enter records"
        )


def run_live_conversation(
    microphone: DeviceSelector,
    speaker: DeviceSelector,
    *,
    push_to_talk: bool,
    as_json: bool,
    **query: str | None,
) -> None:
    async def run_conversation() -> None:
        await LiveConversation(push_to_talk=push_to_talk).run(
            microphone, speaker, as_json=as_json, **query
        )

    asyncio.run(run_conversation())
