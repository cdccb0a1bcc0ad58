"""Version vectors, which order the copies of one run that several visits hold."""

from collections.abc import Mapping

from cuecard_prompt.engine.progress import Progress

# These also change in a visit that nobody attends, so they must not make its copy the newest.
UNVERSIONED_FIELDS = {
    *("steps", "updated_at", "silences", "faults", "played", "last_answer", "is_confirming_stop"),
    *("versions", "is_attended", "result_id", "result_revision"),
}


def increment_version(
    before: Progress, after: Progress, visit_id: str, *, is_attended: bool
) -> Progress:
    """Return `after` with the version of `visit_id` raised, if it differs from `before`."""
    if after.model_dump(exclude=UNVERSIONED_FIELDS) == before.model_dump(
        exclude=UNVERSIONED_FIELDS
    ):
        versions, is_attended = before.versions, before.is_attended
    else:
        versions = before.versions | {visit_id: before.versions.get(visit_id, 0) + 1}
    after = after.model_copy()
    after.versions, after.is_attended = versions, is_attended
    return after


def includes_versions(versions: Mapping[str, int], other: Mapping[str, int]) -> bool:
    """Return whether a copy with `versions` has every change that one with `other` has."""
    return all(versions.get(visit_id, 0) >= count for visit_id, count in other.items())
