"""The invariants that must hold after the workload and alongside an abusive client."""

from collections.abc import Iterator, Mapping

from loadtests.soak.isolation import LatencySummary
from loadtests.soak.resource_usage import ResourceSnapshot

MAX_MEMORY_GROWTH_RATIO = 0.05
MAX_ADDED_LATENCY_MS = 50


def compute_memory_growth(before: ResourceSnapshot, after: ResourceSnapshot) -> dict[str, float]:
    return {
        name: megabytes / before.megabytes[name] - 1 for name, megabytes in after.megabytes.items()
    }


def find_leaks(before: ResourceSnapshot, after: ResourceSnapshot) -> Iterator[str]:
    for service, count in after.tasks.items():
        if count > before.tasks[service]:
            yield f"{service} has {count:g} tasks, up from {before.tasks[service]:g}"
    if after.subscriptions > before.subscriptions:
        yield f"there are {after.subscriptions} subscriptions, up from {before.subscriptions}"


def find_workload_violations(
    cold: ResourceSnapshot, warm: ResourceSnapshot, end: ResourceSnapshot
) -> Iterator[str]:
    yield from find_leaks(warm, end)
    if end.keys != cold.keys:
        yield f"the Redis key counts are {end.keys}, expected {cold.keys}"
    if end.errors > cold.errors:
        yield f"{end.errors - cold.errors:g} errors were counted"


def find_memory_violations(warm: ResourceSnapshot, end: ResourceSnapshot) -> Iterator[str]:
    for service, growth_ratio in compute_memory_growth(warm, end).items():
        if growth_ratio > MAX_MEMORY_GROWTH_RATIO:
            yield f"the memory of {service} grew by {growth_ratio:.1%}"


def find_isolation_violations(
    summaries: Mapping[str, LatencySummary], *, is_timed: bool
) -> Iterator[str]:
    baseline_ms = max(summaries["alone"].p95_ms, summaries["alone again"].p95_ms)
    for abuse_kind, summary in summaries.items():
        if summary.failure_count:
            yield f"{summary.failure_count} turns failed with abusive client '{abuse_kind}'"
        if is_timed and summary.p95_ms > baseline_ms + MAX_ADDED_LATENCY_MS:
            yield f"p95 was {summary.p95_ms} ms with '{abuse_kind}', and {baseline_ms} ms alone"
