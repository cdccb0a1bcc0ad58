"""Streams JPEG frames to a session from a camera, a video or an image."""

import asyncio
import base64
import time
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

import cv2

from cuecard.concurrency.tasks import run_in_daemon_thread
from cuecard.errors import CuecardError, InvalidArgumentError
from cuecard.media.images import convert_to_jpeg
from cuecard_cli.client.connections import RealtimeClient

FRAME_INTERVAL_SECONDS = 0.1
MAX_SIDE_PIXELS = 640


def open_camera(source: str) -> Iterator[bytes]:
    """Return the frames of `source`, a camera index or a file. An image repeats indefinitely."""
    if not source.isdecimal():
        if not Path(source).is_file():
            raise CuecardError(f"{source} is neither a camera index nor a file.")
        try:
            return repeat(convert_to_jpeg(Path(source)))
        except InvalidArgumentError as error:
            if cv2.haveImageReader(source):
                raise InvalidArgumentError(f"{source}: {error}") from None
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    capture = cv2.VideoCapture(int(source) if source.isdecimal() else str(Path(source).resolve()))
    if not (capture.isOpened() and capture.grab()):
        raise CuecardError(
            f"Camera {source} cannot be opened. Check that it is connected and not in use."
            if source.isdecimal()
            else f"{source} cannot be read as an image or a video."
        )
    capture.set(cv2.CAP_PROP_BUFFERSIZE, 1)
    return _read_frames(capture, is_live=source.isdecimal())


def _read_frames(capture: cv2.VideoCapture, *, is_live: bool) -> Iterator[bytes]:
    started_at, is_first = time.monotonic(), True
    while is_first or capture.grab():
        if (
            is_live
            or is_first
            or capture.get(cv2.CAP_PROP_POS_MSEC) / 1000 >= time.monotonic() - started_at
        ):
            image, is_first = capture.retrieve()[1], False
            scale = min(1, MAX_SIDE_PIXELS / max(image.shape))
            resized = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
            yield cv2.imencode(".jpg", resized, (cv2.IMWRITE_JPEG_QUALITY, 85))[1].tobytes()


async def stream_frames(frames: Iterator[bytes], client: RealtimeClient) -> None:
    while jpeg := await run_in_daemon_thread(lambda: next(frames, None)):
        await client.send("cuecard.camera.frame", image=base64.b64encode(jpeg).decode())
        await asyncio.sleep(FRAME_INTERVAL_SECONDS)
