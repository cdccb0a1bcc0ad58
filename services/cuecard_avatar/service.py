"""Starts the avatar service, with a worker for each session that requests an avatar."""

from contextlib import AbstractAsyncContextManager

from cuecard.cluster.session_host import host_sessions
from cuecard.runtime.context import RunningService, Runtime
from cuecard_avatar.session_worker import AvatarSessionWorker


def serve(runtime: Runtime) -> AbstractAsyncContextManager[RunningService]:
    return host_sessions(runtime, "avatar", AvatarSessionWorker)
