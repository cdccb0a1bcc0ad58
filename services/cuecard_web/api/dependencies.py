"""The FastAPI dependencies of the routes. They are async, so that they need no thread."""

from typing import Annotated

from fastapi import Depends, HTTPException
from starlette.requests import HTTPConnection

from cuecard.bus import Bus
from cuecard_web.auth.tokens import Principal
from cuecard_web.context import WebContext


async def get_context(connection: HTTPConnection) -> WebContext:
    context: WebContext = connection.app.state.context
    return context


Context = Annotated[WebContext, Depends(get_context)]


async def get_bus(context: Context) -> Bus:
    return context.runtime.bus


async def authenticate_caller(connection: HTTPConnection, context: Context) -> Principal:
    return await context.authorizer.authenticate_caller(connection)


MessageBus = Annotated[Bus, Depends(get_bus)]
Caller = Annotated[Principal, Depends(authenticate_caller)]


async def require_operator(caller: Caller) -> None:
    if caller.role != "operator":
        raise HTTPException(403, "This needs an operator's token.")
