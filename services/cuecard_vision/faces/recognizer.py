"""Face identification, with the models and the gallery that all sessions share."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn, Self

from cuecard.concurrency.tasks import run_in_background, run_in_daemon_thread
from cuecard.errors import CuecardError, InvalidArgumentError, ModelError
from cuecard.messages.vision import IdentificationScope
from cuecard.observability.logging import log
from cuecard.settings import Settings
from cuecard.store import Store
from cuecard_vision.faces.pipeline import FaceFeatures, FacePipeline
from cuecard_vision.gallery.repository import Gallery
from cuecard_vision.model_download import (
    EmbedderSpec,
    fetch_face_model,
    find_face_model,
    is_face_model_on_disk,
)
from cuecard_vision.model_process import ModelProcess

NO_MODEL_MESSAGE = (
    "Faces are not recognised, because there is no face model. Run `cuecard models pull`, or set "
    "CUECARD_FACE_MODEL to a directory that has one."
)
FETCH_RETRY_INTERVAL_SECONDS = 60


@dataclass(frozen=True)
class FaceModels:
    """The process that runs the face models, and the thresholds of its embedder."""

    pipeline: ModelProcess[FacePipeline]
    embedder: EmbedderSpec


class FaceRecognizer:
    """Fetches the face models lazily, and identifies faces against the gallery."""

    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings = settings
        self._models: FaceModels | None = None
        self._fetch_lock = asyncio.Lock()
        self._last_fetch_at: float | None = None
        self._fetch_failure: str | None = None
        self.gallery = Gallery(store)

    @classmethod
    @asynccontextmanager
    async def open(cls, settings: Settings, store: Store) -> AsyncIterator[Self]:
        recognizer = cls(settings, store)
        try:
            async with run_in_background(
                recognizer._maintain_models(), recognizer.gallery.follow_changes()
            ):
                yield recognizer
        finally:
            if recognizer._models:
                await recognizer._models.pipeline.aclose()

    async def get_models(self) -> FaceModels:
        """Return the models, fetching them if needed, or raise `InvalidArgumentError`."""
        async with self._fetch_lock:
            now, last_fetch_at = asyncio.get_running_loop().time(), self._last_fetch_at
            if self._models is None and (
                last_fetch_at is None or now - last_fetch_at > FETCH_RETRY_INTERVAL_SECONDS
            ):
                self._last_fetch_at = now
                try:
                    directory = await run_in_daemon_thread(lambda: fetch_face_model(self._settings))
                    model = find_face_model(directory)
                    self._models = FaceModels(ModelProcess(FacePipeline, model), model.embedder)
                except ModelError as error:
                    self._fetch_failure = str(error).partition("\n")[0]
                    if last_fetch_at is None:
                        log.warning(NO_MODEL_MESSAGE, cause=self._fetch_failure)
        if self._models is None:
            raise InvalidArgumentError(NO_MODEL_MESSAGE)
        return self._models

    async def check_models(self) -> None:
        """Raise `ModelError` if the last attempt to fetch, load or run the models failed."""
        if self._models:
            await self._models.pipeline.check_health()
        elif self._fetch_failure:
            raise ModelError(f"{NO_MODEL_MESSAGE} ({self._fetch_failure})")

    async def identify_user(self, features: FaceFeatures, scope: IdentificationScope) -> str | None:
        index = await self.gallery.load_index((await self.get_models()).embedder)
        template_user = index.identify_user(features.embedding, scope)
        classifier = self.gallery.classifier
        if classifier is None or (template_user and template_user not in classifier.classes):
            return template_user
        predicted_user = await asyncio.to_thread(classifier.classify_face, features.crop)
        return (
            predicted_user
            if predicted_user and index.matches_user(features.embedding, predicted_user, scope)
            else None
        )

    async def _maintain_models(self) -> NoReturn:
        """Reload failed models that are on disk. Only an incoming image retries a download."""
        await self._prepare_models()
        while True:
            await asyncio.sleep(FETCH_RETRY_INTERVAL_SECONDS + 1)
            try:
                await self.check_models()
            except ModelError:
                if is_face_model_on_disk(self._settings):
                    await self._prepare_models()

    async def _prepare_models(self) -> None:
        """Load the models. If the gallery is empty, unload them again until the first image."""
        with suppress(CuecardError):
            models = await self.get_models()
            if await self.gallery.is_empty():
                await models.pipeline.verify_model(FacePipeline.warm_up)
            else:
                await models.pipeline.run(FacePipeline.warm_up)
                await self.gallery.load_index(models.embedder)
