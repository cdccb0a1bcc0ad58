"""Starts and ends visits as people enter and leave the camera's view."""

from cuecard.bus.rpc import publish_message
from cuecard.messages.base import EmptyResponse
from cuecard.messages.cues import CueAvailable
from cuecard.messages.vision import ReportPresence, ReportScene
from cuecard.runtime.context import Runtime
from cuecard_prompt.conversation.effects import Transition
from cuecard_prompt.conversation.manager import ConversationManager
from cuecard_prompt.conversation.state import Conversation
from cuecard_prompt.conversation.visit_manager import VisitManager


class PresenceHandler:
    """Applies the presence events from `vision` to conversations."""

    def __init__(
        self, runtime: Runtime, conversations: ConversationManager, visits: VisitManager
    ) -> None:
        self._bus = runtime.bus
        self._conversations = conversations
        self._visits = visits

    async def handle_presence_event(self, report: ReportPresence) -> EmptyResponse:
        session, event, user = report.session, report.sighting.event, report.sighting.user
        state = await self._visits.refresh_state(session)
        was_occupied = state.session.camera != "empty"

        def record_presence(old: Conversation) -> Transition:
            new = old.copy_for_update()
            if event in ("left", "unseen"):
                new.session.camera = "lost" if event == "unseen" and was_occupied else "empty"
            else:
                new.session.camera, new.visit.awaits_visitor = "occupied", False
            return Transition(new)

        await self._conversations.update(session, record_presence)
        is_face_identified = state.user != state.signed_in_user
        # After a gap in the frames, an unknown face may not be the user who signed in.
        is_identity_uncertain = is_face_identified or (
            was_occupied and state.user != state.default_user
        )
        if event in ("left", "unseen"):
            if is_face_identified or (event == "left" and was_occupied):
                await self._visits.restart_visit(session, state.default_user, greets=False)
        elif user != state.user and (user or event == "changed" or is_identity_uncertain):
            await self._visits.restart_visit(session, user, greets=True, by_face=True)
        elif event == "changed" and not user:
            await self._visits.restart_visit(session, None, greets=True)
        elif state.build_view().greets:  # An unrecognized face does not sign out a signed-in user.
            await publish_message(self._bus, CueAvailable(session=session))
        return EmptyResponse()


def record_scene(state: Conversation, report: ReportScene) -> Transition:
    """Store the labels without incrementing the version, so a recent draft stays valid."""
    state = state.copy_for_update()
    state.session.scene = report.labels
    return Transition(state)
