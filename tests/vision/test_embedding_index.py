"""Tests the thresholds, margin and scopes of the embedding index."""

import numpy as np
import pytest

from cuecard.messages.vision import OPERATOR_SCOPE, Consent, Enrollment, IdentificationScope
from cuecard_vision.gallery.embedding_index import EmbeddingIndex
from cuecard_vision.model_download import EmbedderSpec

EMBEDDER = EmbedderSpec(
    "model",
    (),
    verification_threshold=0.6,
    reidentification_threshold=0.45,
    identification_threshold=0.5,
    threshold_step=0.05,
    min_margin=0.05,
)


def build_vector(*coordinates):
    return np.array([*coordinates, 0, 0][:3], np.float32)


def build_enrollment(user, vector, groups=(), model="model"):
    consent = Consent(at=0, recorded_by="operator")
    return Enrollment(
        user=user, consent=consent, groups=groups, model=model, templates=[vector.tobytes()]
    )


def test_an_empty_gallery_or_another_models_templates_identify_nobody():
    for gallery in ([], [build_enrollment("ana", build_vector(0), model="older")]):
        assert (
            EmbeddingIndex(gallery, EMBEDDER).identify_user(build_vector(0), OPERATOR_SCOPE) is None
        )


@pytest.mark.parametrize(("other_user_count", "expected"), [(0, "ana"), (9, "ana"), (999, None)])
def test_the_threshold_tightens_as_the_gallery_grows(other_user_count, expected):
    other_enrollments = [
        build_enrollment(f"p{index}", build_vector(0, 5 + index))
        for index in range(other_user_count)
    ]
    assert (
        EmbeddingIndex(
            [build_enrollment("ana", build_vector(0)), *other_enrollments], EMBEDDER
        ).identify_user(build_vector(0.42), OPERATOR_SCOPE)
        == expected
    )


def test_an_ambiguous_face_is_not_identified():
    index = EmbeddingIndex(
        [build_enrollment("ana", build_vector(0)), build_enrollment("bo", build_vector(0.5))],
        EMBEDDER,
    )
    assert [index.identify_user(build_vector(x), OPERATOR_SCOPE) for x in (0.1, 0.24, 0.4)] == [
        "ana",
        None,
        "bo",
    ]


@pytest.mark.parametrize(
    ("holder", "name", "expected"),
    [
        ("operator", None, ["ana", "bo"]),
        ("kiosk", "school", ["ana", "bo"]),
        ("kiosk", "lobby", ["ana", None]),
        ("kiosk", None, ["ana", None]),
        ("client", "bo", [None, "bo"]),
        ("client", None, [None, None]),
    ],
)
def test_only_users_in_scope_are_identified(holder, name, expected):
    gallery = [
        build_enrollment("bo", build_vector(0.3)),
        build_enrollment("bo", build_vector(0.3), ["school"]),
    ]
    index, scope = (
        EmbeddingIndex([*gallery, build_enrollment("ana", build_vector(0))], EMBEDDER),
        IdentificationScope(holder=holder, name=name),
    )
    assert [index.identify_user(build_vector(x), scope) for x in (0, 0.3)] == expected
    assert index.matches_user(build_vector(0.3), "bo", scope) == bool(expected[1])
