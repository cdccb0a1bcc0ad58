"""Maps revisions to HTTP: a response's `ETag`, and a request's `If-Match` and `If-None-Match`."""

from typing import Annotated

from fastapi import Depends, Header, Response

from cuecard.messages.preconditions import Precondition

EntityTags = Annotated[str | None, Header(max_length=1000)]


async def parse_precondition(
    if_match: EntityTags = None, if_none_match: EntityTags = None
) -> Precondition:
    return Precondition(
        if_match=_parse_entity_tags(if_match), if_none_match=_parse_entity_tags(if_none_match)
    )


RequestPrecondition = Annotated[Precondition, Depends(parse_precondition)]


def set_entity_tag(response: Response, revision: str | int | None) -> None:
    if revision is not None:
        response.headers["ETag"] = f'"{revision}"'


def _parse_entity_tags(header: str | None) -> list[str]:
    """Ignore the weak prefix `W/`, which a proxy adds when it compresses a response."""
    tags = [] if header is None else header.split(",")
    return [tag.strip().removeprefix("W/").strip('"') for tag in tags]
