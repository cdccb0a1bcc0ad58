"""Captures and plays audio through PortAudio."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import ModuleType
from typing import Any

from cuecard.errors import CuecardError
from cuecard.media.pcm import BYTES_PER_SAMPLE, REALTIME_SAMPLE_RATE
from cuecard_cli.devices.wav import FRAME_BYTES

type DeviceSelector = str | None


def _import_portaudio() -> ModuleType:
    try:
        import sounddevice
    except OSError:
        raise CuecardError("A microphone needs PortAudio; install libportaudio2.") from None
    return sounddevice  # type: ignore[no-any-return]


def query_devices() -> list[dict[str, Any]]:
    return [
        {
            "number": device["index"],
            "name": device["name"],
            "microphone": device["max_input_channels"] > 0,
            "speaker": device["max_output_channels"] > 0,
        }
        for device in _import_portaudio().query_devices()
    ]


class AudioDevices:
    """A microphone queue and a playback buffer, which PortAudio's own threads call into."""

    def __init__(self) -> None:
        self.frames: asyncio.Queue[bytes] = asyncio.Queue()
        self._loop = asyncio.get_running_loop()
        self._playback_buffer = bytearray()
        self._lock = threading.Lock()

    def play(self, pcm: bytes) -> None:
        with self._lock:
            self._playback_buffer += pcm

    def clear_playback(self) -> None:
        with self._lock:
            self._playback_buffer.clear()

    @contextmanager
    def open_streams(self, microphone: DeviceSelector, speaker: DeviceSelector) -> Iterator[None]:
        """Open both devices. Each is an index, part of a name, or None for the default."""
        portaudio = _import_portaudio()
        streams = {
            "microphone": (portaudio.RawInputStream, microphone, self._capture_frame),
            "speaker": (portaudio.RawOutputStream, speaker, self._fill_output_frame),
        }
        with ExitStack() as stack:
            for role, (stream_type, device, callback) in streams.items():
                device_id = int(device) if device and device.isdecimal() else device
                try:
                    block_samples = FRAME_BYTES // BYTES_PER_SAMPLE
                    stream = stream_type(
                        REALTIME_SAMPLE_RATE,
                        block_samples,
                        device_id,
                        1,
                        "int16",
                        "low",
                        callback=callback,
                    )
                    stack.enter_context(stream)
                except (ValueError, portaudio.PortAudioError) as error:
                    raise CuecardError(
                        f"Cannot open the {role}: {error}. `cuecard talk --devices` lists them."
                    ) from None
            yield

    def _capture_frame(self, frame: memoryview, *_: object) -> None:
        self._loop.call_soon_threadsafe(self.frames.put_nowait, bytes(frame))

    def _fill_output_frame(self, frame: memoryview, *_: object) -> None:
        with self._lock:
            frame[:] = bytes(self._playback_buffer[: len(frame)]).ljust(len(frame), b"\0")
            del self._playback_buffer[: len(frame)]
