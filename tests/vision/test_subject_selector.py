"""Tests subject selection frame by frame, with synthetic faces."""

from typing import NamedTuple

import numpy as np
import pytest

from cuecard_vision.faces.types import Face
from cuecard_vision.model_download import DLIB
from cuecard_vision.tracking.subject_selector import SubjectSelector

ENROLLED_USERS = ("ana", "bo")
EMBEDDINGS = dict(
    zip((*ENROLLED_USERS, "unknown", "other"), np.eye(4, dtype=np.float32), strict=True)
)

EMBEDDINGS["lookalike"] = EMBEDDINGS["ana"] + EMBEDDINGS["other"] / 2
THUMBNAILS = dict(
    zip(EMBEDDINGS, np.random.default_rng(0).integers(0, 255, (5, 12, 12), np.uint8), strict=True)
)


class FaceSpec(NamedTuple):
    """A synthetic face in one frame."""

    identity: str
    x: float = 0.5
    size: float = 0.2
    is_frontal: bool = True
    looks_like: str | None = None
    """The identity whose thumbnail this face has, since thumbnails can be confused."""


class SimulatedCamera:
    """Feeds synthetic frames to a `SubjectSelector`."""

    def __init__(self):
        self.now, self.recognition_count = 0.0, 0
        self.selector = SubjectSelector(DLIB, absence_seconds=5, now=0)

    def play_frames(self, seconds, *specs):
        """Show `specs` for `seconds` at ten frames a second, and return the presence events."""
        events = []
        for _ in range(round(seconds * 10)):
            self.now += 0.1
            faces = {
                Face(
                    spec.x,
                    0.4,
                    spec.size,
                    spec.is_frontal,
                    THUMBNAILS[spec.looks_like or spec.identity],
                    None,
                ): spec.identity
                for spec in specs
            }
            if track := self.selector.process_frame(list(faces), self.now):
                self.recognition_count += 1
                identity = faces[track.face]
                name = identity if identity in ENROLLED_USERS else None
                events.append(self.selector.apply_recognition(track, EMBEDDINGS[identity], name))
            events.append(self.selector.check_absence(self.now))
        return [(event.event, event.user) for event in events if event]


@pytest.fixture
def camera():
    camera = SimulatedCamera()
    assert camera.play_frames(0.7, FaceSpec("ana")) == [("arrived", "ana")]
    return camera


def test_a_stable_subject_is_recognized_infrequently(camera):
    assert camera.play_frames(60, FaceSpec("ana")) == []
    assert camera.recognition_count < 25


def test_sudden_changes_do_not_raise_the_recognition_rate(camera):
    for _ in range(300):
        assert (
            camera.play_frames(0.1, FaceSpec("ana"))
            + camera.play_frames(0.1, FaceSpec("ana", looks_like="bo"))
            == []
        )
    assert camera.recognition_count < 30


@pytest.mark.parametrize(("identity", "user"), [("bo", "bo"), ("unknown", None)])
@pytest.mark.parametrize("x", [0.5, 0.2])
def test_a_new_subject_is_reported_within_a_second(camera, identity, user, x):
    assert camera.play_frames(0.7, FaceSpec(identity, x)) == [("changed", user)]


def test_two_unknown_faces_are_distinguished(camera):
    camera.play_frames(1, FaceSpec("unknown"))
    assert camera.play_frames(1, FaceSpec("other")) == [("changed", None)]


def test_a_swap_with_a_similar_thumbnail_is_detected_by_the_next_recheck(camera):
    assert camera.play_frames(3.5, FaceSpec("bo", looks_like="ana")) == [("changed", "bo")]


def test_two_wrong_recognitions_do_not_change_the_subject(camera):
    for _ in range(10):
        assert (
            camera.play_frames(0.2, FaceSpec("bo")) + camera.play_frames(0.5, FaceSpec("ana")) == []
        )


def test_inconsistent_votes_give_an_anonymous_subject():
    camera = SimulatedCamera()
    events = [
        event
        for identity in ENROLLED_USERS * 6
        for event in camera.play_frames(0.1, FaceSpec(identity))
    ]
    assert events == [("arrived", None)]


def test_only_a_prolonged_absence_is_a_departure(camera):
    assert camera.play_frames(4) + camera.play_frames(1, FaceSpec("ana", 0.2)) == []
    assert camera.play_frames(30, FaceSpec("ana", 0.2, is_frontal=False)) == []
    assert camera.play_frames(20) == [("left", None)]
    assert camera.play_frames(1, FaceSpec("ana")) == [("arrived", "ana")]


@pytest.mark.parametrize(
    "other_faces", [(), (FaceSpec("ana"),)], ids=["subject hidden", "subject visible"]
)
def test_a_passer_by_changes_nothing(camera, other_faces):
    events = [
        event
        for x in range(20)
        for event in camera.play_frames(0.1, *other_faces, FaceSpec("bo", x / 20))
    ]
    assert (
        events
        + camera.play_frames(2, *other_faces, FaceSpec("bo", 0.8, size=0.08))
        + camera.play_frames(6, FaceSpec("ana"))
        == []
    )


def test_a_bystander_becomes_the_subject_only_after_a_departure(camera):
    companion = FaceSpec("bo", 0.8, size=0.25)
    assert (
        camera.play_frames(10, companion, FaceSpec("ana")) + camera.play_frames(3, companion) == []
    )
    assert camera.play_frames(3, companion) == [("left", None), ("arrived", "bo")]


def test_a_camera_that_stops_is_not_a_departure(camera):
    camera.now += 6
    assert camera.selector.check_absence(camera.now).event == "unseen"
    assert camera.play_frames(4) == []
    assert camera.play_frames(2) == [("left", None)]


def test_a_lookalike_at_the_same_position_is_a_new_subject(camera):
    assert camera.play_frames(0.7) + camera.play_frames(1, FaceSpec("lookalike")) == [
        ("changed", None)
    ]


def test_someone_who_crosses_in_front_or_is_revealed_behind_changes_nothing(camera):
    crossing_events = [
        event for x in range(8) for event in camera.play_frames(0.1, FaceSpec("bo", 0.42 + x / 25))
    ]
    events = (
        crossing_events
        + camera.play_frames(2, FaceSpec("ana"))
        + camera.play_frames(2, FaceSpec("bo", size=0.05))
    )
    assert events + camera.play_frames(8, FaceSpec("ana")) == []


def test_a_wrong_recognition_before_a_profile_view_changes_nothing(camera):
    assert (
        camera.play_frames(0.1, FaceSpec("other"))
        + camera.play_frames(20, FaceSpec("ana", is_frontal=False))
        == []
    )


def test_after_a_failover_a_face_is_focused_from_its_first_frame():
    camera = SimulatedCamera()
    assert camera.play_frames(0.1, FaceSpec("ana", x=0.3)) == []
    assert camera.selector.focused_face.x == 0.3
