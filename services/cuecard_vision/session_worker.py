"""The vision service's per-session worker."""

import asyncio
from contextlib import suppress
from typing import NoReturn

from tenacity import retry, retry_if_exception_type, wait_fixed

from cuecard.bus.rpc import send_request
from cuecard.cluster.session_host import SessionContext
from cuecard.concurrency.tasks import run_until_first_completes
from cuecard.errors import CuecardError, InvalidArgumentError, ModelError, UnavailableError
from cuecard.messages.base import SessionMessage
from cuecard.messages.vision import (
    CameraFrame,
    FaceMoved,
    PresenceChanged,
    PresenceEvent,
    ReportPresence,
    VisionNotice,
)
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS, PRESENCE_EVENTS
from cuecard.settings import Settings
from cuecard_vision.faces.pipeline import FacePipeline
from cuecard_vision.faces.recognizer import FaceModels, FaceRecognizer
from cuecard_vision.faces.types import Face
from cuecard_vision.tracking.subject_selector import SubjectSelector
from cuecard_vision.yolo.object_detector import SceneReporter

ABSENCE_CHECK_INTERVAL_SECONDS = 0.25
STABLE_FRAME_INTERVAL_SECONDS = 0.2  # Five frames a second are enough to track a stable subject.
RETRY_DELAY_SECONDS = 0.5
FAILURE_NOTICE = "The camera's frames cannot be read. The server's log has the cause."


class VisionSessionWorker:
    """Turns a session's latest camera frame into presence events. No frame is stored."""

    is_idle = True

    def __init__(
        self,
        context: SessionContext,
        recognizer: FaceRecognizer,
        scene_reporter: SceneReporter | None,
        settings: Settings,
    ) -> None:
        self._context = context
        self._recognizer = recognizer
        self._scene_reporter = scene_reporter
        self._settings = settings
        self._clock = asyncio.get_running_loop().time
        self._latest_frame: CameraFrame | None = None
        self._frame_received = asyncio.Event()
        self._selector: SubjectSelector | None = None
        self._last_position: FaceMoved | None = None
        self._sent_notice_keys: set[str] = set()

    async def handle(self, message: SessionMessage) -> None:
        if isinstance(message, CameraFrame):
            self._latest_frame = message
            self._frame_received.set()
            if self._scene_reporter:
                self._scene_reporter.submit_frame(message.jpeg)

    async def run(self) -> None:
        await run_until_first_completes(
            self._process_frames(), *([self._scene_reporter.run()] if self._scene_reporter else [])
        )

    async def _process_frames(self) -> NoReturn:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(ABSENCE_CHECK_INTERVAL_SECONDS):
                    await self._frame_received.wait()
            frame, self._latest_frame = self._latest_frame, None
            self._frame_received.clear()
            started_at = self._clock()  # Processing time must not count as absence.
            try:
                if frame:
                    await self._process_frame(
                        frame, await self._recognizer.get_models(), started_at
                    )
            except CuecardError as error:
                await self._report_error(error)
                await asyncio.sleep(RETRY_DELAY_SECONDS * isinstance(error, ModelError))
            if self._selector:
                await self._report_presence(self._selector.check_absence(started_at))
                if frame and self._selector.is_stable:
                    await asyncio.sleep(started_at + STABLE_FRAME_INTERVAL_SECONDS - self._clock())

    async def _process_frame(self, frame: CameraFrame, models: FaceModels, now: float) -> None:
        faces = await models.pipeline.run(FacePipeline.detect_faces, frame.jpeg)
        selector = self._selector = self._selector or SubjectSelector(
            models.embedder, self._settings.absence_seconds, self._clock()
        )
        track = selector.process_frame(faces, now)
        await self._publish_face_position(selector.focused_face)
        if track:
            features = await models.pipeline.run(
                FacePipeline.extract_features, frame.jpeg, track.face
            )
            user = await self._recognizer.identify_user(features, frame.scope)
            await self._report_presence(selector.apply_recognition(track, features.embedding, user))

    async def _publish_face_position(self, face: Face | None) -> None:
        if face:
            x, y = 2 * face.x / face.image_size[0] - 1, 1 - 2 * face.y / face.image_size[1]
            position = FaceMoved(
                session=self._context.session_id,
                epoch=self._context.epoch,
                x=round(x, 2),
                y=round(y, 2),
                size=round(face.size / face.image_size[0], 2),
            )
            if position != self._last_position:
                self._last_position = position
                await self._context.send(position)

    async def _report_presence(self, presence_event: PresenceEvent | None) -> None:
        if presence_event is None:
            return
        session_id, self._last_position = self._context.session_id, None
        PRESENCE_EVENTS.labels(presence_event.event).inc()
        with suppress(CuecardError):  # The session has closed, or its record is unreadable.
            await self._send_to_prompt(ReportPresence(session=session_id, sighting=presence_event))
        await self._context.send(PresenceChanged(session=session_id, sighting=presence_event))

    @retry(retry=retry_if_exception_type(UnavailableError), wait=wait_fixed(RETRY_DELAY_SECONDS))
    async def _send_to_prompt(self, report: ReportPresence) -> None:
        """Retry until `prompt` is reachable, since a lost report could leave a visit open."""
        await send_request(self._context.bus, report)

    async def _report_error(self, error: CuecardError) -> None:
        """Send the client a notice, once for each kind of error."""
        notice = str(error) if isinstance(error, InvalidArgumentError) else FAILURE_NOTICE
        if notice == FAILURE_NOTICE:
            ERRORS.labels("vision").inc()
        if (notice_key := notice.partition(":")[0]) not in self._sent_notice_keys:
            self._sent_notice_keys.add(notice_key)
            if notice == FAILURE_NOTICE:
                log.error("vision failed", cause=str(error))
            await self._context.send(VisionNotice(session=self._context.session_id, message=notice))
