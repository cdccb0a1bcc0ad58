"""The internal names that these tests need, so that a move or a rename changes one file."""

from cuecard.bus.rpc import publish_message
from cuecard.messages.base import Message
from cuecard.messages.vision import FaceMoved, PresenceChanged, VisionNotice
from cuecard.settings import Settings
from cuecard.store import Record
from cuecard.store.redis import RedisStore
from cuecard.store.sqlite import SqliteStore
from cuecard_cli.main import app as cli_app
from cuecard_web.realtime.connection import ConnectionQuery as WebSocketQuery
from cuecard_web.realtime.protocol.client_events import CLIENT_EVENT_TYPES as CLIENT_EVENTS

__all__ = ["CLIENT_EVENTS", "RedisStore", "Settings", "SqliteStore", "WebSocketQuery", "cli_app"]


def find_subclasses(base):
    """Yield the product's subclasses of `base`. The root conftest has imported every service."""
    for subclass in base.__subclasses__():
        if subclass.__module__.startswith("cuecard"):
            yield subclass
        yield from find_subclasses(subclass)


def find_record_classes():
    return {cls.kind: cls for cls in find_subclasses(Record) if hasattr(cls, "kind")}


def find_message_classes():
    return {cls.topic: cls for cls in find_subclasses(Message) if hasattr(cls, "topic")}


async def publish_vision_messages(cuecard, session_id):
    """Publish what `vision` sends to a session, so that no face model is needed."""
    bus = cuecard.runtime.bus
    await publish_message(
        bus, PresenceChanged(session=session_id, sighting={"event": "arrived", "user": "ana"})
    )
    await publish_message(bus, FaceMoved(session=session_id, x=0.5, y=0.25, size=0.125))
    await publish_message(bus, VisionNotice(session=session_id, message="The frame is too large."))
