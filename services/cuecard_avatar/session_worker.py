"""Drives one session's avatar."""

import asyncio

from cuecard.bus.rpc import publish_message
from cuecard.cluster.session_host import SessionContext
from cuecard.media.pcm import BYTES_PER_SAMPLE
from cuecard.messages.avatar import (
    AgentStateChanged,
    AvatarPose,
    AvatarTimeline,
    ClauseSynthesized,
    GazeTargetChanged,
)
from cuecard.messages.base import SessionMessage
from cuecard_avatar import phoneme_visemes
from cuecard_avatar.audio_visemes import AudioVisemeEstimator
from cuecard_avatar.behavior import AvatarBehavior


class AvatarSessionWorker:
    """Publishes the timeline of each reply, and the pose whenever it changes."""

    is_idle = True

    def __init__(self, context: SessionContext) -> None:
        self._context = context
        self._behavior = AvatarBehavior(context.session_id)
        self._reply_id: str | None = None
        self._estimator = AudioVisemeEstimator()
        self._last_pose: AvatarPose | None = None

    async def run(self) -> None:
        await asyncio.Event().wait()

    async def handle(self, message: SessionMessage) -> None:
        behavior = self._behavior
        match message:
            case ClauseSynthesized():
                await publish_message(self._context.bus, self._build_timeline(message))
            case AgentStateChanged():
                behavior.state, behavior.is_addressed = message.state, message.is_addressed
            case GazeTargetChanged():
                behavior.gaze_target = (message.x, message.y)
        if (pose := behavior.pose) != self._last_pose:
            self._last_pose = pose
            await publish_message(self._context.bus, pose)

    def _build_timeline(self, clause: ClauseSynthesized) -> AvatarTimeline:
        start_ms, gestures = clause.start_ms, []
        if clause.reply != self._reply_id:
            self._reply_id, self._estimator = clause.reply, AudioVisemeEstimator()
            gestures = self._behavior.start_reply(clause.mood)
        audio_ms = 1000 * len(clause.pcm) / BYTES_PER_SAMPLE / clause.sample_rate
        if clause.phonemes:
            visemes = phoneme_visemes.build_viseme_keyframes(
                clause.phonemes, start_ms, clause.clause_ms
            )
            self._estimator = AudioVisemeEstimator()
        else:
            visemes = self._estimator.estimate_keyframes(clause.pcm, start_ms)
        gestures += self._behavior.select_gestures(
            clause.caption, start_ms, max(audio_ms, clause.clause_ms)
        )
        return AvatarTimeline(
            session=clause.session, reply=clause.reply, visemes=visemes, gestures=gestures
        )
