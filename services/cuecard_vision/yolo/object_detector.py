"""Detects objects in camera frames, and reports them to `prompt` and on the bus."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from cuecard.bus.rpc import publish_message, send_request
from cuecard.cluster.session_host import SessionContext
from cuecard.errors import CuecardError, InvalidArgumentError, ModelError
from cuecard.inference import model_cache
from cuecard.messages.vision import (
    MAX_DETECTED_OBJECTS,
    DetectedObject,
    ObjectsDetected,
    ReportScene,
)
from cuecard.observability.logging import log
from cuecard.observability.metrics import ERRORS
from cuecard_vision.faces.pipeline import decode_jpeg
from cuecard_vision.model_process import ModelProcess
from cuecard_vision.yolo.loader import import_ultralytics

DETECTION_INTERVAL_SECONDS = 2.0
MIN_CONFIDENCE = 0.5


class ObjectDetector:
    """A YOLO detector. It has its own `ModelProcess`, so that it never delays face processing."""

    def __init__(self, weights: Path) -> None:
        with model_cache.translate_load_errors(str(weights)):
            self._yolo = import_ultralytics().YOLO(weights, task="detect")

    def warm_up(self) -> None:
        """Do nothing: `ModelProcess` loads the model before its first job."""

    def detect_objects(self, jpeg: bytes) -> list[DetectedObject]:
        (result,) = self._yolo.predict(
            decode_jpeg(jpeg, 640), conf=MIN_CONFIDENCE, max_det=MAX_DETECTED_OBJECTS
        )
        if result.boxes is None:
            raise ModelError("CUECARD_OBJECT_MODEL is not a model that detects objects")
        columns = (result.boxes.cls, result.boxes.conf, result.boxes.xyxyn)
        return [
            DetectedObject(
                label=result.names[int(class_index)][:40], confidence=confidence, box=box
            )
            for class_index, confidence, box in zip(
                *(column.tolist() for column in columns), strict=True
            )
        ]


class SceneReporter:
    """Periodically detects the objects in one session's latest frame."""

    def __init__(self, context: SessionContext, detector: ModelProcess[ObjectDetector]) -> None:
        self._context = context
        self._detector = detector
        self._latest_jpeg: bytes | None = None

    def submit_frame(self, jpeg: bytes) -> None:
        self._latest_jpeg = jpeg

    async def run(self) -> NoReturn:
        """Debounce labels over two detections, so that a flicker does not change the prompt."""
        bus, session_id = self._context.bus, self._context.session_id
        previous_labels: set[str] = set()
        reported_labels: list[str] | None = None
        while True:
            await asyncio.sleep(DETECTION_INTERVAL_SECONDS)
            detections = await self._detect_in_latest_frame()
            if detections or previous_labels:
                await publish_message(bus, ObjectsDetected(session=session_id, things=detections))
            labels = {detection.label for detection in detections}
            stable_labels = sorted(
                (labels & previous_labels)
                | (set(reported_labels or ()) & (labels | previous_labels))
            )
            if stable_labels != reported_labels:
                scene = ReportScene(session=session_id, labels=stable_labels[:MAX_DETECTED_OBJECTS])
                with suppress(CuecardError):
                    await send_request(bus, scene)
                    reported_labels = stable_labels
            previous_labels = labels

    async def _detect_in_latest_frame(self) -> list[DetectedObject]:
        jpeg, self._latest_jpeg = self._latest_jpeg, None
        try:
            return await self._detector.run(ObjectDetector.detect_objects, jpeg) if jpeg else []
        except ModelError as error:
            ERRORS.labels("vision").inc()
            log.error("objects not detected", cause=str(error))
        except InvalidArgumentError:
            pass  # The session worker reports an invalid frame to the client.
        return []
