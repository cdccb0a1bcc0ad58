"""The gallery's cache follows the store."""

import numpy as np
import pytest

from cuecard.concurrency.tasks import run_in_background
from cuecard.erasures import PENDING_ERASURES_RECORD_NAME, Erasure, PendingErasures
from cuecard.messages.vision import OPERATOR_SCOPE, Consent, Enrollment, IdentificationScope
from cuecard.store import save_record
from cuecard.store.sqlite import SqliteStore
from cuecard_vision.gallery import repository
from cuecard_vision.gallery.repository import Gallery
from cuecard_vision.model_download import DLIB
from tests.support.client import wait_until_equal

EMBEDDINGS = {"ana": np.zeros(3, np.float32), "bo": np.ones(3, np.float32)}


@pytest.fixture
async def store(enter_context, tmp_path):
    return await enter_context(SqliteStore.open(tmp_path / "cuecard.db"))


async def enroll_user(store, user, groups=(), consented_at=0):
    enrollment = Enrollment(
        user=user,
        consent=Consent(at=consented_at, recorded_by="operator"),
        groups=groups,
        model=DLIB.name,
        templates=[EMBEDDINGS[user].tobytes()],
    )
    await Gallery(store).add_enrollment(enrollment)


async def identify_user(store, user, scope=OPERATOR_SCOPE):
    return (await Gallery(store).load_index(DLIB)).identify_user(EMBEDDINGS[user], scope)


async def test_the_last_stored_consent_applies_after_the_clock_steps_back(store):
    await enroll_user(store, "ana", ["lobby", "library"], consented_at=3600)
    await enroll_user(store, "ana", ["lobby"], consented_at=0)
    for group, expected in (("lobby", "ana"), ("library", None)):
        scope = IdentificationScope(holder="kiosk", name=group)
        assert await identify_user(store, "ana", scope) == expected


async def test_an_unreadable_record_excludes_only_its_own_user(store):
    for user in EMBEDDINGS:
        await enroll_user(store, user)
    for key in ("face:ana:f_newer", "recogniser:y_newer"):
        await store.put(key, b'{"format": 99}')
    assert await identify_user(store, "ana") is None
    assert await identify_user(store, "bo") == "bo"


async def test_an_idle_replica_evicts_an_erased_user_without_polling(store, monkeypatch):
    async def count_cached_faces():
        return len(gallery._faces)

    monkeypatch.setattr(repository, "FULL_SYNC_INTERVAL_SECONDS", 3600)
    gallery = Gallery(store)
    async with run_in_background(gallery.follow_changes()):
        await enroll_user(store, "ana")
        await wait_until_equal(count_cached_faces, 1)
        erasure = Erasure(
            id="e", user="ana", requested_at=0, is_face_only=True, pending_services=["vision"]
        )
        pending = PendingErasures(by_user={"ana": erasure})
        await save_record(store, PENDING_ERASURES_RECORD_NAME, pending)
        await wait_until_equal(count_cached_faces, 0)
