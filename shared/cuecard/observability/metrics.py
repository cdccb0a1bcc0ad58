"""Prometheus metrics. No label holds a session, a user or a name that a client chose."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

_SHORT_BUCKETS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.075)
_LONG_BUCKETS_SECONDS = (
    0.1,
    0.15,
    0.2,
    0.3,
    0.4,
    0.5,
    0.6,
    0.7,
    0.8,
    0.9,
    1,
    1.25,
    1.5,
    2,
    3,
    5,
    10,
    30,
)

LATENCY_STAGES = (
    *("end_of_turn", "transcription", "prompt", "tools"),
    *("first_token", "guards", "first_audio", "delivery"),
)

VOICE_TO_VOICE_SECONDS = Histogram(
    "cuecard_voice_to_voice_seconds",
    "From the last voiced audio received to the first reply audio sent.",
    ["scenario", "backend"],
    buckets=_LONG_BUCKETS_SECONDS,
)
STAGE_LATENCY_SECONDS = Histogram(
    "cuecard_stage_seconds",
    "Each stage's part of voice-to-voice time; the parts of a turn add up to the whole.",
    ["stage", "scenario", "backend"],
    buckets=_SHORT_BUCKETS_SECONDS + _LONG_BUCKETS_SECONDS,
)
AUDIO_FRAME_AGE_SECONDS = Histogram(
    "cuecard_frame_age_seconds",
    "From a microphone frame reaching web to audio working on it.",
    buckets=(*_SHORT_BUCKETS_SECONDS, 0.1, 0.25, 0.5, 1, 5),
)
READY = Gauge("cuecard_ready", "1 while this replica of a service is running.", ["service"])
UNHEALTHY = Gauge(
    "cuecard_unhealthy", "1 while a health check of this process fails.", ["check", "required"]
)
SESSIONS = Gauge("cuecard_sessions", "Sessions that this replica holds.", ["service"])
QUEUE_DEPTH = Gauge("cuecard_queue_depth", "Messages waiting in this process's inboxes.")
TASKS = Gauge("cuecard_tasks", "Tasks on this process's event loop.")
TURNS = Counter("cuecard_turns_total", "Turns committed.")
INTERRUPTIONS = Counter("cuecard_interruptions_total", "Replies interrupted during playout.")
SCENARIO_CHANGES = Counter(
    "cuecard_scenario_changes_total", "Scenario changes handled.", ["outcome"]
)
BLOCKED_REPLIES = Counter(
    "cuecard_blocked_replies_total", "Replies that a guard stopped.", ["reason"]
)
DISTRESS_ALERTS = Counter("cuecard_distress_alerts_total", "Distress alerts raised.")
TOOL_CALLS = Counter("cuecard_tool_calls_total", "Tool calls, by outcome.", ["outcome"])
TOOL_SECONDS = Histogram(
    "cuecard_tool_seconds",
    "Tool call duration.",
    ["tool"],
    buckets=(0.01, 0.05, *_LONG_BUCKETS_SECONDS, 60),
)
TOKENS = Counter("cuecard_tokens_total", "Tokens used by hosted models.", ["model", "kind"])
FAILOVERS = Counter("cuecard_failovers_total", "Failovers to the local backend.")
PRESENCE_EVENTS = Counter("cuecard_sightings_total", "Presence events from the camera.", ["event"])
ERRORS = Counter("cuecard_errors_total", "Errors, by component.", ["kind"])

# A series that first appears at 1 has no rate, so create each at 0 to expose its first event.
for _outcome in ("changed", "rejected"):
    SCENARIO_CHANGES.labels(_outcome)
for _reason in ("never_say", "unsuitable", "secret", "verdict", "length", "question"):
    BLOCKED_REPLIES.labels(_reason)
for _outcome in ("done", "refused", "failed", "timed_out", "cancelled"):
    TOOL_CALLS.labels(_outcome)
for _event in ("arrived", "changed", "left", "unseen"):
    PRESENCE_EVENTS.labels(_event)
for _kind in (
    *("bus", "store", "overflow", "message", "handler"),
    *("transcription", "reply", "scenario", "moderation", "hosted", "vision", "robot", "model"),
):
    ERRORS.labels(_kind)


def initialize_turn_metrics(scenario: str, backend: str) -> None:
    """Create the latency series at 0, so that a scenario's first turn has a rate."""
    VOICE_TO_VOICE_SECONDS.labels(scenario, backend)
    for stage in LATENCY_STAGES:
        STAGE_LATENCY_SECONDS.labels(stage, scenario, backend)
