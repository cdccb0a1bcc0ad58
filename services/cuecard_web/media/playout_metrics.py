"""Measures each reply's voice-to-voice latency, and counts interruptions."""

from cuecard.clock import Clock
from cuecard.observability.metrics import (
    INTERRUPTIONS,
    STAGE_LATENCY_SECONDS,
    VOICE_TO_VOICE_SECONDS,
)
from cuecard_web.media.playout_events import AudioDue, PlayoutEvent, PlayoutFinished, Reply
from cuecard_web.realtime.protocol.server_events import ServerEventWriter


def record_playout_metrics(clock: Clock, events: ServerEventWriter, event: PlayoutEvent) -> None:
    match event:
        case PlayoutFinished(end_reason="turn_detected") if event.reply.buffer.has_started:
            INTERRUPTIONS.inc()
        case AudioDue(reply=Reply(timing=timing)) if (
            timing and timing.voiced_at and "delivery" not in timing.stages
        ):
            seconds, stages = clock.now() - timing.voiced_at, timing.stages
            # Delivery is the time that no stage accounts for, so no two hosts' clocks are compared.
            stages["delivery"] = max(0, seconds - sum(stages.values()))
            labels = timing.scenario, timing.backend
            VOICE_TO_VOICE_SECONDS.labels(*labels).observe(seconds)
            for stage, stage_seconds in stages.items():
                STAGE_LATENCY_SECONDS.labels(stage, *labels).observe(stage_seconds)
            events.emit(
                "cuecard.timing", response_id=event.reply.id, seconds=seconds, stages=stages
            )
