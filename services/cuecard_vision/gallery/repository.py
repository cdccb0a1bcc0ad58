"""Stores enrolled faces and any trained classifier, and caches them in each replica.

Records are immutable, so a replica syncs its cache by comparing record names. It syncs before each
search, so it cannot match a user who has been erased.
"""

import asyncio
from contextlib import suppress
from itertools import batched
from typing import NoReturn

from pydantic import BaseModel

from cuecard.concurrency.tasks import run_until_first_completes
from cuecard.erasures import PENDING_ERASURES_RECORD_NAME, PendingErasures
from cuecard.errors import CuecardError, UnsupportedFormatError
from cuecard.ids import generate_id
from cuecard.messages.base import Base64Bytes
from cuecard.messages.vision import EnrolledFaces, Enrollment
from cuecard.observability.logging import log
from cuecard.store import Record, Store, load_record, save_record
from cuecard_vision.gallery.embedding_index import EmbeddingIndex
from cuecard_vision.model_download import EmbedderSpec
from cuecard_vision.yolo.classifier import FaceClassifier

MAX_ENROLLMENTS_PER_USER = 5
FULL_SYNC_INTERVAL_SECONDS = 60
LOAD_BATCH_SIZE = 32


class StoredConsent(BaseModel):
    """The stored form of `Consent`."""

    at: float
    recorded_by: str


class StoredEnrollment(BaseModel):
    """The stored form of `Enrollment`, which does not change when that message does."""

    user: str
    consent: StoredConsent
    groups: list[str]
    model: str
    templates: list[Base64Bytes]


class StoredFace(Record):
    """One enrollment. The record's name is `user:id`."""

    kind = "face"

    enrolment: StoredEnrollment

    def to_enrollment(self) -> Enrollment:
        return Enrollment.model_validate(self.enrolment, from_attributes=True)


class StoredClassifier(Record):
    """A trained face classifier, as an ONNX model whose classes are user ids."""

    kind = "recogniser"

    classes: list[str]
    faces: list[str]
    """The names of the enrollments whose consent covers the training."""
    onnx: Base64Bytes


class GalleryVersion(Record):
    """A record that is rewritten after each write to the gallery, to invalidate caches."""

    kind = "gallery"

    mark: str


VERSION_KEY = GalleryVersion.build_key("edition")
ERASURES_KEY = PendingErasures.build_key(PENDING_ERASURES_RECORD_NAME)


class Gallery:
    """The repository of face enrollments, with this replica's cached search index."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._version: int | None = None
        self._faces: dict[str, StoredFace] = {}
        self._index: EmbeddingIndex | None = None
        self._classifier_name: str | None = None
        self._sync_lock = asyncio.Lock()
        self.classifier: FaceClassifier | None = None

    async def load_index(self, embedder: EmbedderSpec) -> EmbeddingIndex:
        async with self._sync_lock:
            await self._sync_cache()
            if self._index is None:
                faces = sorted(self._faces.values(), key=lambda face: face.revision)
                enrollments = map(StoredFace.to_enrollment, faces)
                self._index = await asyncio.to_thread(EmbeddingIndex, enrollments, embedder)
            return self._index

    async def is_empty(self) -> bool:
        return not await StoredFace.list_names(self._store, limit=1)

    async def follow_changes(self) -> None:
        """Evict erased users from an idle replica too, even if the erasing replica crashed."""
        await run_until_first_completes(*map(self._sync_on_change, (VERSION_KEY, ERASURES_KEY)))

    async def add_enrollment(self, enrollment: Enrollment) -> None:
        previous = await self.load_enrollments(enrollment.user)
        name = f"{enrollment.user}:{generate_id('f')}"
        stored = StoredEnrollment.model_validate(enrollment, from_attributes=True)
        await save_record(self._store, name, StoredFace(enrolment=stored))
        for name in list(previous)[: 1 - MAX_ENROLLMENTS_PER_USER]:
            await self._store.delete(StoredFace.build_key(name))
        await self._bump_version()

    async def load_enrollments(self, user: str) -> dict[str, Enrollment]:
        """Return the user's enrollments by name, oldest first."""
        faces = {
            name: face
            for name in await StoredFace.list_names(self._store, f"{user}:")
            if (face := await load_record(self._store, StoredFace, name))
        }
        oldest_first = sorted(faces, key=lambda name: faces[name].revision)
        return {name: faces[name].to_enrollment() for name in oldest_first}

    async def describe_user(self, user: str) -> EnrolledFaces:
        return EnrolledFaces(
            enrolments=list((await self.load_enrollments(user)).values()),
            in_recogniser=bool(await self._find_classifiers(user)),
        )

    async def delete_user(self, user: str) -> bool:
        """Delete the enrollments of `user`, and return whether there was any data.

        A classifier that was trained on `user` is deleted too, since weights cannot unlearn a
        class.
        """
        keys = await self._store.list_keys(StoredFace.build_key(f"{user}:"))
        for key in keys:
            await self._store.delete(key)
        classifier_names = await self._find_classifiers(user)
        for name in classifier_names:
            await self._store.delete(StoredClassifier.build_key(name))
        await self._bump_version()
        return bool(keys or classifier_names)

    async def install_classifier(self, classifier: StoredClassifier) -> bool:
        """Replace the stored classifier. Return False if a user was erased during its training."""
        previous, name = await StoredClassifier.list_names(self._store), generate_id("y")
        await save_record(self._store, name, classifier)
        is_valid = set(classifier.faces) <= set(await StoredFace.list_names(self._store))
        for obsolete_name in previous if is_valid else [name]:
            await self._store.delete(StoredClassifier.build_key(obsolete_name))
        await self._bump_version()
        return is_valid

    async def _find_classifiers(self, user: str) -> list[str]:
        return [
            name
            for name in await StoredClassifier.list_names(self._store)
            if (stored := await load_record(self._store, StoredClassifier, name))
            and user in stored.classes
        ]

    async def _bump_version(self) -> None:
        await self._store.put(VERSION_KEY, GalleryVersion(mark=generate_id("m")).encode())

    async def _sync_on_change(self, key: str) -> NoReturn:
        with self._store.watch(key) as watch:
            while True:
                await watch.wait(FULL_SYNC_INTERVAL_SECONDS)
                with suppress(CuecardError):
                    async with self._sync_lock:
                        self._version = None  # A writer may have crashed before it bumped this.
                        await self._sync_cache()

    async def _sync_cache(self) -> None:
        _, erasures = entries = await self._store.get_many([VERSION_KEY, ERASURES_KEY])
        version = max(entry.revision if entry else 0 for entry in entries)
        if version != self._version:
            # An erasure that was requested while `vision` was down applies from its first search.
            erased_users = set(PendingErasures.decode(erasures).by_user if erasures else ())
            await self._sync_faces(erased_users)
            await self._sync_classifier(erased_users)
            self._version = version

    async def _sync_faces(self, erased_users: set[str]) -> None:
        names = await StoredFace.list_names(self._store)
        faces = {name: self._faces[name] for name in names if name in self._faces}
        excluded_users = set(erased_users)
        for batch in batched(set(names) - faces.keys(), LOAD_BATCH_SIZE, strict=False):
            entries = await self._store.get_many([StoredFace.build_key(name) for name in batch])
            for name, entry in zip(batch, entries, strict=True):
                try:
                    if entry:
                        faces[name] = StoredFace.decode(entry, name)
                except UnsupportedFormatError as error:
                    # The record may narrow the consent in the user's readable enrollments.
                    excluded_users.add(name.partition(":")[0])
                    log.warning("face skipped", cause=str(error))
        faces = {
            name: face for name, face in faces.items() if face.enrolment.user not in excluded_users
        }
        if faces.keys() != self._faces.keys():
            self._faces, self._index = faces, None

    async def _sync_classifier(self, erased_users: set[str]) -> None:
        name = max(await StoredClassifier.list_names(self._store), default=None)
        if name == self._classifier_name and not erased_users:
            return
        stored = None
        with suppress(UnsupportedFormatError):  # Faces are still matched by their templates.
            stored = await load_record(self._store, StoredClassifier, name) if name else None
        if stored is None or not erased_users.isdisjoint(stored.classes):
            self.classifier = self._classifier_name = None
        elif name != self._classifier_name:
            self.classifier = await asyncio.to_thread(FaceClassifier, stored.onnx, stored.classes)
            self._classifier_name = name
