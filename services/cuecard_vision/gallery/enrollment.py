"""Handles requests to enroll a face, and to identify the face in a still image."""

import numpy as np

from cuecard.cluster.lease import lock_mutex
from cuecard.errors import InvalidArgumentError, UnavailableError
from cuecard.messages.base import EmptyResponse
from cuecard.messages.vision import (
    OPERATOR_SCOPE,
    EnrollFace,
    Enrollment,
    ExtractFaceTemplate,
    FaceTemplate,
    Identification,
    IdentifyFace,
)
from cuecard.store import Store
from cuecard_vision.faces.pipeline import FaceFeatures, FacePipeline, ImageAnalysis
from cuecard_vision.faces.recognizer import FaceRecognizer
from cuecard_vision.faces.types import compute_min_distance

MIN_FACE_WIDTH_PIXELS = 32
MAX_BACKGROUND_WIDTH_RATIO = 0.25


def validate_portrait(analysis: ImageAnalysis) -> FaceFeatures:
    """Return the features of the only foreground face, or raise `InvalidArgumentError`."""
    if analysis.features is None:
        raise InvalidArgumentError(
            "no face was found; it must be upright, lit and turned to the camera"
        )
    widths = analysis.face_widths
    if (face_count := sum(width > widths[0] * MAX_BACKGROUND_WIDTH_RATIO for width in widths)) > 1:
        raise InvalidArgumentError(f"it shows {face_count} faces; crop it to one")
    if widths[0] < MIN_FACE_WIDTH_PIXELS:
        raise InvalidArgumentError("the face is too small; come closer, or crop the picture")
    return analysis.features


class EnrollmentHandler:
    """Validates face templates against the gallery, and stores them."""

    def __init__(self, recognizer: FaceRecognizer, store: Store) -> None:
        self._recognizer = recognizer
        self._store = store

    async def extract_template(self, request: ExtractFaceTemplate) -> FaceTemplate:
        models = await self._recognizer.get_models()
        analysis = await models.pipeline.run(FacePipeline.analyze_image, request.jpeg)
        embedding = validate_portrait(analysis).embedding
        return FaceTemplate(model=models.embedder.name, vector=embedding.astype("<f4").tobytes())

    async def identify_image(self, request: IdentifyFace) -> Identification:
        models = await self._recognizer.get_models()
        analysis = await models.pipeline.run(FacePipeline.analyze_image, request.jpeg)
        features = analysis.features
        user = features and await self._recognizer.identify_user(features, OPERATOR_SCOPE)
        return Identification(user=user, faces=len(analysis.face_widths))

    async def enroll_user(self, request: EnrollFace) -> EmptyResponse:
        enrollment, gallery = request.enrolment, self._recognizer.gallery
        # Without the mutex, concurrent requests could enroll one face under two ids.
        async with lock_mutex(self._store, "enrolment"):
            await self._validate_enrollment(enrollment)
            previous = list((await gallery.load_enrollments(enrollment.user)).values())
            # An additional image must not widen the user's consent.
            if previous and not enrollment.groups:
                enrollment.groups = previous[-1].groups
            latest_contents = [(latest.templates, latest.groups) for latest in previous[-1:]]
            # Skip a retried request.
            if (enrollment.templates, enrollment.groups) not in latest_contents:
                await gallery.add_enrollment(enrollment)
        return EmptyResponse()

    async def _validate_enrollment(self, enrollment: Enrollment) -> None:
        embedder, user = (await self._recognizer.get_models()).embedder, enrollment.user
        if enrollment.model != embedder.name:
            raise UnavailableError(
                f"The replicas of vision have different face models: {enrollment.model!r} and "
                f"{embedder.name!r}"
            )
        index = await self._recognizer.gallery.load_index(embedder)
        embeddings = [np.frombuffer(template, "<f4") for template in enrollment.templates]
        for template_index, embedding in enumerate(embeddings):
            if (owner := index.find_nearest_user(embedding)) not in (None, user):
                raise InvalidArgumentError(f"This face is already enrolled as '{owner}'")
            user_distance = index.compute_user_distance(embedding, user)
            if user_distance is not None and user_distance > embedder.verification_threshold:
                raise InvalidArgumentError(
                    f"This is not the face that is enrolled as '{user}'. Choose another id, or "
                    "first remove the old face with `cuecard user forget --face-only`"
                )
            earlier = embeddings[:template_index]
            if (
                earlier
                and compute_min_distance(embedding, earlier) > embedder.verification_threshold
            ):
                raise InvalidArgumentError(
                    f"Picture {template_index + 1} shows a different face from the first"
                )
