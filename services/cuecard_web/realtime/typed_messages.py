"""Applies each `cuecard.message` exactly once, even if the client resends it after a resume."""

from cuecard.bus import Bus
from cuecard.bus.rpc import send_hedged_request
from cuecard.errors import CuecardError
from cuecard.messages.base import Payload, Request, SessionMessage
from cuecard.messages.replies import ReplyStarted, UserSpeaking
from cuecard.messages.sessions import VisitStarted
from cuecard.messages.turn_traces import DescribeTurn, ListTurns
from cuecard_web.realtime.handlers.conversation import ConversationHandler
from cuecard_web.realtime.protocol.client_events import ClientError, SendMessage
from cuecard_web.realtime.protocol.server_events import ServerEventWriter

TURN_ID_PREFIX = "m_"
LOOKUP_TIMEOUT_SECONDS = 1.0


class TypedMessageHandler:
    """Derives the turn id from the message id, so that `prompt` knows which were committed."""

    def __init__(
        self,
        bus: Bus,
        conversation: ConversationHandler,
        events: ServerEventWriter,
        *,
        is_resumed: bool,
    ) -> None:
        self._bus = bus
        self._conversation = conversation
        self._events = events
        self._is_lookup_due = is_resumed
        self._committed_turn_ids: set[str] = set()
        """The turns that earlier connections committed."""
        self._received_turn_ids: set[str] = set()
        self._unacknowledged_turn_ids: list[str] = []

    async def handle_message(self, message: SendMessage) -> None:
        turn_id = TURN_ID_PREFIX + message.id
        await self._load_committed_turn_ids()
        if message.visit != self._conversation.config.visit:
            raise ClientError("visit_ended", f"The visit {message.visit} has ended.")
        if turn_id in self._received_turn_ids:
            if turn_id not in self._unacknowledged_turn_ids:
                self._acknowledge(turn_id)
            return
        if turn_id in self._committed_turn_ids:
            await self._replay_turn(turn_id, message)
        else:
            self._conversation.start_typed_turn(turn_id, message)
            self._unacknowledged_turn_ids.append(turn_id)
        self._received_turn_ids.add(turn_id)

    def handle_service_message(self, message: SessionMessage) -> None:
        """Acknowledge a turn once `gateway` has it. Before that, a disconnect would lose it."""
        turn_ids = self._unacknowledged_turn_ids
        match message:
            case ReplyStarted() if message.turn in turn_ids:
                self._acknowledge_oldest(turn_ids.index(message.turn) + 1)
            case UserSpeaking():
                self._acknowledge_oldest(len(turn_ids))
            case VisitStarted():
                turn_ids.clear()
                self._received_turn_ids.clear()
                self._committed_turn_ids.clear()

    async def _load_committed_turn_ids(self) -> None:
        if not self._is_lookup_due:
            return
        request = ListTurns(session=self._conversation.config.id)
        turn_list = await self._send_lookup(request)
        self._committed_turn_ids = {summary.turn for summary in turn_list.turns}
        self._is_lookup_due = False

    async def _replay_turn(self, turn_id: str, message: SendMessage) -> None:
        """Send the items that the client missed, or request a reply if none was played."""
        request = DescribeTurn(session=self._conversation.config.id, turn=turn_id)
        turn = await self._send_lookup(request)
        if message.visit != self._conversation.config.visit:
            return
        self._events.emit_typed_item(message.id, message.text)
        self._acknowledge(turn_id)
        if turn.heard:
            self._events.emit_assistant_item(turn.reply, turn.heard)
        else:
            self._conversation.request_continuation()

    async def _send_lookup[ResponseT: Payload](self, request: Request[ResponseT]) -> ResponseT:
        try:
            return await send_hedged_request(self._bus, request, LOOKUP_TIMEOUT_SECONDS)
        except CuecardError as error:
            raise ClientError("unavailable", f"Try again shortly: {error}") from None

    def _acknowledge_oldest(self, turn_count: int) -> None:
        for turn_id in self._unacknowledged_turn_ids[:turn_count]:
            self._acknowledge(turn_id)
        del self._unacknowledged_turn_ids[:turn_count]

    def _acknowledge(self, turn_id: str) -> None:
        self._events.emit("cuecard.message.accepted", id=turn_id.removeprefix(TURN_ID_PREFIX))
