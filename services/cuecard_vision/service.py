"""Wires the vision service: shared models and gallery, and a worker for each session."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import replace
from typing import Any

from cuecard.bus.rpc import serve_requests
from cuecard.cluster.session_host import SessionContext, host_sessions
from cuecard.concurrency.tasks import run_in_daemon_thread
from cuecard.erasures import is_erasure_pending
from cuecard.messages import vision
from cuecard.messages.users import DeletionResult
from cuecard.observability.health import HealthCheck
from cuecard.runtime.context import RunningService, Runtime
from cuecard_vision.faces.recognizer import FaceRecognizer
from cuecard_vision.gallery.enrollment import EnrollmentHandler
from cuecard_vision.model_download import fetch_object_model
from cuecard_vision.model_process import ModelProcess
from cuecard_vision.session_worker import VisionSessionWorker
from cuecard_vision.yolo.object_detector import ObjectDetector, SceneReporter


@asynccontextmanager
async def serve(runtime: Runtime) -> AsyncIterator[RunningService]:
    settings, object_detector = runtime.settings, None

    def create_worker(context: SessionContext) -> VisionSessionWorker:
        scene_reporter = object_detector and SceneReporter(context, object_detector)
        return VisionSessionWorker(context, recognizer, scene_reporter, settings)

    async def delete_faces(request: vision.DeleteFaces) -> DeletionResult:
        if not await is_erasure_pending(runtime.store, request.user, request.erasure):
            return DeletionResult(had_data=True)
        return DeletionResult(had_data=await recognizer.gallery.delete_user(request.user))

    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        recognizer = await enter(FaceRecognizer.open(settings, runtime.store))
        checks = [HealthCheck("face model", recognizer.check_models, is_required=False)]
        if settings.object_model:
            weights = await run_in_daemon_thread(lambda: fetch_object_model(settings))
            object_detector = await enter(aclosing(ModelProcess(ObjectDetector, weights)))
            await object_detector.run(ObjectDetector.warm_up)
            checks.append(
                HealthCheck("object model", object_detector.check_health, is_required=False)
            )
        enrollment_handler = EnrollmentHandler(recognizer, runtime.store)
        handlers: dict[Any, Any] = {
            vision.ExtractFaceTemplate: enrollment_handler.extract_template,
            vision.EnrollFace: enrollment_handler.enroll_user,
            vision.IdentifyFace: enrollment_handler.identify_image,
            vision.DescribeFaces: lambda request: recognizer.gallery.describe_user(request.user),
            vision.DeleteFaces: delete_faces,
        }
        for request, handler in handlers.items():
            await enter(serve_requests(runtime.bus, request, handler))
        yield replace(
            await enter(host_sessions(runtime, "vision", create_worker)), health_checks=checks
        )
