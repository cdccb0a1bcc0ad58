"""The dependencies that all of a replica's requests and connections share."""

import asyncio
from dataclasses import dataclass, field

from cuecard.runtime.context import Runtime
from cuecard_web.auth.authorization import Authorizer
from cuecard_web.auth.tokens import CredentialRepository
from cuecard_web.robot_stop import RobotStopper
from cuecard_web.sessions.failure_detector import FailureDetector
from cuecard_web.user_data.eraser import UserDataEraser


@dataclass(frozen=True)
class WebContext:
    """The runtime and the long-lived objects of one replica."""

    runtime: Runtime
    credentials: CredentialRepository
    authorizer: Authorizer
    failure_detector: FailureDetector
    robot_stopper: RobotStopper
    eraser: UserDataEraser
    draining: asyncio.Event = field(default_factory=asyncio.Event)
    image_decode_lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """A large image decodes to hundreds of megabytes."""
