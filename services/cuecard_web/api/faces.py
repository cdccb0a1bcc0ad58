"""The REST API for faces. Images are uploaded as form files, and are not stored."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field, Json, ValidationError
from starlette.datastructures import FormData, UploadFile

from cuecard.bus.rpc import send_request
from cuecard.cluster.lease import lock_mutex
from cuecard.errors import (
    CuecardError,
    InvalidArgumentError,
    NotFoundError,
    UnavailableError,
    format_validation_error,
)
from cuecard.ids import Id
from cuecard.media.images import convert_to_jpeg
from cuecard.messages import vision
from cuecard.messages.users import GetOrCreateUser, Profile, SaveProfile, ValidateProfile
from cuecard_web.api.dependencies import Caller, Context, MessageBus
from cuecard_web.api.preconditions import RequestPrecondition
from cuecard_web.auth.authorization import get_caller_id
from cuecard_web.resources import EnrolledResource, EnrollmentResource, IdentificationResource

# The first image may have to wait for the models to be downloaded and loaded.
VISION_TIMEOUT_SECONDS = 45
PROFILE_FIELD_SCHEMA = {"type": "string", "description": "A whole profile, as JSON."}


class EnrollmentForm(BaseModel):
    """The fields of an enrollment's multipart form, other than its files."""

    consent: Literal["true"] | None = None
    group: list[Id] = Field([], max_length=50)
    profile: Json[Profile] | None = None


def _build_form_schema(**fields: dict[str, Any]) -> dict[str, Any]:
    """Describe a form for OpenAPI. FastAPI would read a declared form before checking the token."""
    files = {"type": "array", "items": {"type": "string", "format": "binary"}}
    schema = {"type": "object", "properties": {"picture": files, **fields}}
    return {"requestBody": {"content": {"multipart/form-data": {"schema": schema}}}}


router = APIRouter(prefix="/v1")


@asynccontextmanager
async def _read_as_jpeg(context: Context, upload: UploadFile) -> AsyncIterator[bytes]:
    try:
        async with context.image_decode_lock:
            jpeg = await asyncio.to_thread(convert_to_jpeg, upload.file)
        yield jpeg
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{(upload.filename or 'A picture')[:200]}: {error}") from None


@router.post(
    "/users/{user}/face",
    status_code=201,
    openapi_extra=_build_form_schema(
        **EnrollmentForm.model_json_schema()["properties"] | {"profile": PROFILE_FIELD_SCHEMA}
    ),
)
async def enrol(
    context: Context,
    bus: MessageBus,
    caller: Caller,
    user: Id,
    request: Request,
    precondition: RequestPrecondition,
) -> EnrolledResource:
    """Atomically enroll a user from images of them alone, and save an optional `profile`."""
    await context.eraser.require_not_pending(user, writes_face=True)
    templates = []
    async with request.form(max_files=vision.MAX_ENROLLMENT_IMAGES) as form:
        fields = _parse_enrollment_form(form)
        for upload in _get_uploads(form):
            async with _read_as_jpeg(context, upload) as jpeg:
                extraction = vision.ExtractFaceTemplate(jpeg=jpeg)
                templates.append(await send_request(bus, extraction, VISION_TIMEOUT_SECONDS))
    consent = vision.Consent(at=context.runtime.clock.now(), recorded_by=get_caller_id(caller))
    enrollment = vision.Enrollment(
        user=user,
        consent=consent,
        groups=fields.group,
        model=templates[0].model,
        templates=[template.vector for template in templates],
    )
    user_request: SaveProfile | GetOrCreateUser = GetOrCreateUser(user=user)
    # A rollback must not erase the face that a concurrent request has just stored.
    async with lock_mutex(context.runtime.store, f"enrolment:{user}"):
        if fields.profile:
            user_request = SaveProfile(user=user, profile=fields.profile, precondition=precondition)
            await send_request(bus, ValidateProfile(write=user_request))
        await _store_enrollment(context, enrollment, user_request)
    return EnrolledResource(**dict(enrollment), pictures=len(templates))


async def _store_enrollment(
    context: Context, enrollment: vision.Enrollment, user_request: SaveProfile | GetOrCreateUser
) -> None:
    """Write to `vision` and then `prompt`. If `prompt` fails, roll back a first enrollment."""
    bus = context.runtime.bus
    previous_faces = await send_request(bus, vision.DescribeFaces(user=enrollment.user))
    await send_request(bus, vision.EnrollFace(enrolment=enrollment), VISION_TIMEOUT_SECONDS)
    try:
        await send_request(bus, user_request)
    except CuecardError:
        if not previous_faces.enrolments:
            with suppress(UnavailableError):
                await context.eraser.erase_user(enrollment.user, is_face_only=True)
        raise


@router.get("/users/{user}/face")
async def list_enrolments(bus: MessageBus, user: Id) -> list[EnrollmentResource]:
    """List the user's enrollments, without the templates."""
    return [
        EnrollmentResource(**dict(enrollment), pictures=len(enrollment.templates))
        for enrollment in (await send_request(bus, vision.DescribeFaces(user=user))).enrolments
    ]


@router.delete("/users/{user}/face", status_code=204)
async def forget_face(context: Context, user: Id) -> None:
    """Erase the user's face data, and keep their other data."""
    if not await context.eraser.erase_user(user, is_face_only=True):
        raise NotFoundError(f"No face is enrolled as '{user}'")


@router.post("/identifications", openapi_extra=_build_form_schema())
async def identify(context: Context, bus: MessageBus, request: Request) -> IdentificationResource:
    """Identify the user in one image."""
    async with (
        request.form(max_files=1) as form,
        _read_as_jpeg(context, _get_uploads(form)[0]) as jpeg,
    ):
        result = await send_request(bus, vision.IdentifyFace(jpeg=jpeg), VISION_TIMEOUT_SECONDS)
    return IdentificationResource.model_validate(result)


def _parse_enrollment_form(form: FormData) -> EnrollmentForm:
    try:
        fields = EnrollmentForm.model_validate(
            {
                "consent": form.get("consent"),
                "group": form.getlist("group"),
                "profile": form.get("profile"),
            }
        )
    except ValidationError as error:
        raise InvalidArgumentError(format_validation_error(error)) from None
    if not fields.consent:
        raise InvalidArgumentError(
            "A face is enrolled only with its owner's consent: send consent=true"
        )
    return fields


def _get_uploads(form: FormData) -> list[UploadFile]:
    if uploads := [value for value in form.getlist("picture") if isinstance(value, UploadFile)]:
        return uploads
    raise InvalidArgumentError("Send a multipart form with a file named 'picture'")
