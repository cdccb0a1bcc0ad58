"""Nearest-neighbor search over face templates. It has no I/O."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cuecard.messages.vision import Enrollment, IdentificationScope
from cuecard_vision.faces.types import Vector
from cuecard_vision.model_download import EmbedderSpec

MAX_CACHED_SCOPES = 256


class EmbeddingIndex:
    """Indexes the templates made by `embedder`. Other models' templates are not comparable.

    `enrollments` must be in the order of their storage, so that the latest consent applies.
    """

    def __init__(self, enrollments: Iterable[Enrollment], embedder: EmbedderSpec) -> None:
        compatible = [enrollment for enrollment in enrollments if enrollment.model == embedder.name]
        self._embedder = embedder
        self._groups = {enrollment.user: enrollment.groups for enrollment in compatible}
        self._users = list(self._groups)
        self._user_indexes = {user: user_index for user_index, user in enumerate(self._users)}
        self._template_user_indexes = np.array(
            [self._user_indexes[face.user] for face in compatible for _ in face.templates], int
        )
        packed = b"".join(
            template for enrollment in compatible for template in enrollment.templates
        )
        self._embeddings = np.frombuffer(packed, "<f4").reshape(
            len(self._template_user_indexes) or 1, -1
        )
        self._squared_norms = np.square(self._embeddings).sum(axis=1)
        self._get_scope_mask = lru_cache(MAX_CACHED_SCOPES)(self._build_scope_mask)

    def identify_user(self, embedding: Vector, scope: IdentificationScope) -> str | None:
        """Return the nearest user if they are in `scope`, close enough and unambiguous.

        A user outside `scope` is never returned, but still competes to be the nearest.
        """
        scope_mask = self._get_scope_mask(scope)
        if not scope_mask.any():
            return None
        distances = self._compute_distances(embedding)
        nearest_index = int(distances.argmin())
        best_distance, distances[nearest_index] = distances[nearest_index], np.inf
        is_close = best_distance < self._embedder.compute_threshold(int(scope_mask.sum()))
        has_margin = distances.min() - best_distance > self._embedder.min_margin
        is_match = scope_mask[nearest_index] and is_close and has_margin
        return self._users[nearest_index] if is_match else None

    def matches_user(self, embedding: Vector, user: str, scope: IdentificationScope) -> bool:
        """Return whether `embedding` confirms `user`, whom the classifier has predicted."""
        user_index = self._user_indexes.get(user)
        if user_index is None or not self._get_scope_mask(scope)[user_index]:
            return False
        distances = self._compute_distances(embedding)
        return bool(
            distances.argmin() == user_index
            and distances[user_index] < self._embedder.identification_threshold
        )

    def find_nearest_user(self, embedding: Vector) -> str | None:
        """Return the nearest user within the threshold, regardless of scope and margin."""
        if not self._users:
            return None
        distances = self._compute_distances(embedding)
        is_close = distances.min() < self._embedder.compute_threshold(len(self._users))
        return self._users[distances.argmin()] if is_close else None

    def compute_user_distance(self, embedding: Vector, user: str) -> float | None:
        user_index = self._user_indexes.get(user)
        return None if user_index is None else float(self._compute_distances(embedding)[user_index])

    def _compute_distances(self, embedding: Vector) -> NDArray[np.float32]:
        """Return the distance from `embedding` to each user's nearest template."""
        # `@` would wake BLAS's threads, which then spin on the cores that speech needs.
        squared_distances = self._squared_norms - 2 * np.einsum(
            "ij,j->i", self._embeddings, embedding
        )
        distances = np.full(len(self._users), np.inf, np.float32)
        np.minimum.at(distances, self._template_user_indexes, squared_distances)
        distances += np.square(embedding).sum()
        np.sqrt(distances.clip(0), out=distances)
        return distances

    def _build_scope_mask(self, scope: IdentificationScope) -> NDArray[np.bool_]:
        return np.array(
            [scope.includes_user(user, groups) for user, groups in self._groups.items()], bool
        )
