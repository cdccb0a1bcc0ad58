"""Associates faces across frames by position and size. It has no I/O."""

from collections import deque
from dataclasses import dataclass, field

from cuecard_vision.faces.types import Face, Vector

MAX_STEP_FACE_WIDTHS = 0.7
MAX_SIZE_RATIO = 1.5
TRACK_TIMEOUT_SECONDS = 0.5
STEADY_WINDOW_SECONDS = 0.25
MAX_DRIFT_FACE_WIDTHS = 0.25
# The thumbnails of one face in consecutive frames are more similar than this.
MIN_SIMILARITY = 0.93


@dataclass(eq=False)
class Track:
    """One face, followed across consecutive frames."""

    face: Face
    seen_at: float
    history: deque[tuple[float, Face]] = field(default_factory=deque)
    recognized_at: float | None = None
    """None if the track is new, or may have switched to another person."""
    votes: list[tuple[str | None, Vector]] = field(default_factory=list)
    """The user id and embedding of consecutive recognitions that did not match the subject."""
    is_bystander: bool = False
    """Whether the track has been in view at the same time as the subject."""

    @property
    def is_steady(self) -> bool:
        """Whether the face has stayed in one position, which excludes passers-by."""
        if (seconds := self.seen_at - self.history[0][0]) < STEADY_WINDOW_SECONDS:
            return False
        drift = max(face.compute_distance(self.face) for _, face in self.history)
        return drift < MAX_DRIFT_FACE_WIDTHS * min(2, seconds / STEADY_WINDOW_SECONDS)

    def add_detection(self, face: Face, now: float) -> None:
        if self.face.compute_similarity(face) < MIN_SIMILARITY:
            self.recognized_at = None
        self.face, self.seen_at = face, now
        self.history.append((now, face))
        while len(self.history) > 1 and now - self.history[1][0] >= STEADY_WINDOW_SECONDS:
            self.history.popleft()


class FaceTracker:
    """Matches each detected face to the nearest track of a similar size."""

    def __init__(self) -> None:
        self._tracks: list[Track] = []
        self._last_frame_at = 0.0

    def update_tracks(self, faces: list[Face], now: float) -> list[Track]:
        """Return one track for each of `faces`, in the same order."""
        unmatched = [
            track
            for track in self._tracks
            if self._last_frame_at - track.seen_at < TRACK_TIMEOUT_SECONDS
        ]
        matched = []
        for face in faces:
            candidates = [
                track
                for track in unmatched
                if 1 / MAX_SIZE_RATIO < track.face.size / face.size < MAX_SIZE_RATIO
            ]
            track = min(
                candidates, key=lambda track: track.face.compute_distance(face), default=None
            )
            if track and track.face.compute_distance(face) < MAX_STEP_FACE_WIDTHS:
                unmatched.remove(track)
                # The identity may have changed during the missed frames.
                if track.seen_at != self._last_frame_at:
                    track.recognized_at = None
            else:
                track = Track(face, now)
            track.add_detection(face, now)
            matched.append(track)
        self._tracks, self._last_frame_at = matched + unmatched, now
        return matched
