"""Selects the subject, the person whom the agent is talking to. It has no I/O.

Recognizing a face costs dozens of times as much as detecting it, so this also schedules
recognition.
"""

from dataclasses import dataclass

from cuecard.messages.vision import PresenceEvent
from cuecard_vision.faces.types import Face, Vector, compute_min_distance
from cuecard_vision.model_download import EmbedderSpec
from cuecard_vision.tracking.tracker import FaceTracker, Track

MIN_AGREEING_VOTES = 3
MAX_VOTES = 8
RECHECK_INTERVAL_SECONDS = 3.0
# Rechecks after sudden changes borrow from this many scheduled ones, so that a restless user costs
# no more than a still one.
RECHECK_BURST_COUNT = 3
# A face's width, as a fraction of the image's longer side.
MIN_FACE_SIZE = 0.06
MIN_SIZE_RATIO_TO_SUBJECT = 0.6
SAME_POSITION_FACE_WIDTHS = 0.7


@dataclass
class _Subject:
    user: str | None
    embeddings: list[Vector]
    track: Track
    last_face: Face
    seen_at: float
    check_at: float


class SubjectSelector:
    """Turns one session's face detections into presence events."""

    def __init__(self, embedder: EmbedderSpec, absence_seconds: float, now: float) -> None:
        self._embedder = embedder
        self._absence_seconds = absence_seconds
        self._tracks = FaceTracker()
        self._subject: _Subject | None = None
        self._last_frame_at = now
        self._unknown_since: float | None = now
        """Since when a visit may have been open with no subject tracked. Its user may have left."""
        self._had_frame_gap = False
        self.focused_face: Face | None = None
        """The gaze target in the last frame: the subject's face, or initially the nearest."""

    @property
    def is_stable(self) -> bool:
        """Whether the subject is in view, with no pending votes against their identity."""
        return bool(self._subject and self.focused_face and not self._subject.track.votes)

    def process_frame(self, faces: list[Face], now: float) -> Track | None:
        """Update the tracks, and return the one to run recognition on in this frame, if any."""
        tracks, subject = self._tracks.update_tracks(faces, now), self._subject
        self._last_frame_at, self.focused_face = now, None
        if self._had_frame_gap:
            self._had_frame_gap, self._unknown_since = False, now
        if subject and subject.track in tracks:
            subject_track = subject.track
            self.focused_face = subject_track.face
            if not subject_track.votes:
                subject.last_face = subject_track.face
                for track in tracks:
                    track.is_bystander = track is not subject_track
            # Pending votes cannot be resolved while the face is in profile.
            if not (subject_track.votes and subject_track.face.is_frontal):
                subject.seen_at = now
            if subject_track.recognized_at is None:
                is_due = now >= subject.check_at - RECHECK_BURST_COUNT * RECHECK_INTERVAL_SECONDS
            else:
                is_due = now - subject_track.recognized_at >= RECHECK_INTERVAL_SECONDS
            needs_recognition = (is_due or subject_track.votes) and subject_track.face.is_frontal
            return subject_track if needs_recognition else None
        if self._unknown_since is not None:
            # A visit may be open, as after a failover, and gaze needs no identification.
            candidates = (face for face in faces if face.is_frontal and face.size >= MIN_FACE_SIZE)
            self.focused_face = next(candidates, None)
        return next((track for track in tracks if self._needs_recognition(track, now)), None)

    def apply_recognition(
        self, track: Track, embedding: Vector, user: str | None
    ) -> PresenceEvent | None:
        """Count a recognition result as a vote, and return an event if the subject changes."""
        subject, now = self._subject, track.seen_at
        is_sudden_change, track.recognized_at = track.recognized_at is None, now
        is_continuous = bool(
            subject and track is subject.track and not (is_sudden_change or track.votes)
        )
        if subject and self._matches_subject(subject, embedding, user, is_continuous=is_continuous):
            subject.track, subject.last_face, track.votes = track, track.face, []
            subject.seen_at = now
            subject.check_at = (
                max(subject.check_at, now) + RECHECK_INTERVAL_SECONDS * is_sudden_change
            )
            return None
        track.votes = [*track.votes, (user, embedding)][-MAX_VOTES:]
        voted_users = {voted_user for voted_user, _ in track.votes[-MIN_AGREEING_VOTES:]}
        if len(track.votes) < (MIN_AGREEING_VOTES if len(voted_users) == 1 else MAX_VOTES):
            return None
        if not track.is_steady:  # A passer-by is occluding the subject.
            return None
        if subject and not self._may_replace(subject, track):
            track.votes = []
            return None
        embeddings = [embedding for _, embedding in track.votes[-MIN_AGREEING_VOTES:]]
        user = user if len(voted_users) == 1 else None
        self._subject = _Subject(user, embeddings, track, track.face, now, now)
        track.votes, self._unknown_since = [], None
        return PresenceEvent(event="changed" if subject else "arrived", user=user)

    def check_absence(self, now: float) -> PresenceEvent | None:
        """Return an event once the subject has been absent for `absence_seconds`."""
        since = self._subject.seen_at if self._subject else self._unknown_since
        if since is None or now - since < self._absence_seconds:
            return None
        has_recent_frame = now - self._last_frame_at < self._absence_seconds / 2
        self._had_frame_gap = not has_recent_frame
        self._subject = self._unknown_since = self.focused_face = None
        return PresenceEvent(event="left" if has_recent_frame else "unseen", user=None)

    def _matches_subject(
        self, subject: _Subject, embedding: Vector, user: str | None, *, is_continuous: bool
    ) -> bool:
        if user:
            return user == subject.user
        threshold = (
            self._embedder.verification_threshold
            if is_continuous
            else self._embedder.reidentification_threshold
        )
        return compute_min_distance(embedding, subject.embeddings) < threshold

    def _needs_recognition(self, track: Track, now: float) -> bool:
        if not (track.face.is_frontal and track.face.size >= MIN_FACE_SIZE and track.is_steady):
            return False
        subject = self._subject
        if subject is None or self._may_replace(subject, track):
            return True
        # This track matters only if it is the subject, returned at another position.
        is_due = (
            track.recognized_at is None or now - track.recognized_at >= RECHECK_INTERVAL_SECONDS
        )
        return is_due and not track.is_bystander

    def _may_replace(self, subject: _Subject, track: Track) -> bool:
        if track is subject.track:
            return True
        is_same_position = (
            track.face.compute_distance(subject.last_face) < SAME_POSITION_FACE_WIDTHS
        )
        is_large_enough = track.face.size >= MIN_SIZE_RATIO_TO_SUBJECT * subject.last_face.size
        return is_large_enough and (is_same_position or not track.is_bystander)
