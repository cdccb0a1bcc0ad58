"""The `cuecard user` commands."""

from contextlib import suppress
from json import dumps
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlencode

from typer import Argument, BadParameter, Exit, Option, Typer

from cuecard_cli.client.lazy_rest import call_server
from cuecard_cli.output import JsonOption, print_notice, print_result

user_app = Typer(help="Profiles, faces, memory and results.", no_args_is_help=True)

UserIdArgument = Annotated[str, Argument(metavar="ID")]


@user_app.command("add")
def add_user(
    user: UserIdArgument,
    images: Annotated[
        list[Path] | None,
        Argument(metavar="[PICTURE]...", help="Up to ten images, each of one face."),
    ] = None,
    consent: Annotated[
        bool, Option("--consent", help="The user or a guardian consents to face recognition.")
    ] = False,
    group: Annotated[
        list[str] | None, Option(metavar="NAME", help="Limit recognition to this kiosk group.")
    ] = None,
    name: Annotated[str | None, Option(help="The name that the agent uses.")] = None,
    biography: Annotated[str | None, Option(help="Background for the LLM's prompt.")] = None,
    constraint: Annotated[list[str] | None, Option(help="An instruction for the LLM.")] = None,
    never_say: Annotated[list[str] | None, Option(help="A phrase to block.")] = None,
    scenario: Annotated[
        str | None, Option(metavar="NAME", help="The user's default scenario.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Add a user, enrol a face, or update the given profile fields."""
    from cuecard.errors import NotFoundError

    if images and not consent:
        raise BadParameter("a face is enrolled only with its owner's consent; add --consent")
    if group and not images:
        raise BadParameter("it is part of a face's enrolment; add a picture", param_hint="--group")
    profile, headers = {}, {"If-None-Match": "*"}
    with suppress(NotFoundError):
        existing_user = call_server(_build_user_path(user))
        profile, headers = existing_user["profile"], {"If-Match": f'"{existing_user["revision"]}"'}
    updates = {"name": name, "biography": biography, "scenario": scenario}
    profile |= {key: value for key, value in updates.items() if value is not None}
    for key, phrases in (("constraints", constraint), ("never_say", never_say)):
        profile |= {key: list(filter(None, phrases))} if phrases else {}
    if images:  # One request, so that a rejected face or profile stores neither.
        fields = {"consent": "true", "group": group or [], "profile": dumps(profile)}
        call_server(f"{_build_user_path(user)}/face", fields, "", images, headers)
        print_notice(f"Enrolled the face of {user}")
        saved_user = call_server(_build_user_path(user))
    else:
        saved_user = call_server(_build_user_path(user), profile, "PUT", headers=headers)
    print_result(f"Saved {user}", saved_user, as_json=json)


@user_app.command("list")
def list_users(json: JsonOption = False) -> None:
    """List each user who has a profile or has talked."""
    for user in call_server("users"):
        print_result(user, {"user": user}, as_json=json)


@user_app.command("export")
def export_user(user: UserIdArgument, json: JsonOption = False) -> None:
    """Print all of a user's stored data."""
    user_data = call_server(f"{_build_user_path(user)}/export")
    print_result(dumps(user_data, indent=2, ensure_ascii=False), user_data, as_json=json)


@user_app.command("forget")
def delete_user(
    user: UserIdArgument,
    face_only: Annotated[bool, Option("--face-only", help="Erase only the face data.")] = False,
) -> None:
    """End a user's visits, and erase all of their stored data."""
    call_server(_build_user_path(user) + "/face" * face_only, method="DELETE")
    print_notice(f"Forgot {'the face of ' * face_only}{user}")


@user_app.command("identify")
def identify_faces(
    images: Annotated[list[Path], Argument(metavar="PICTURE...")], json: JsonOption = False
) -> None:
    """Identify the largest face in each image."""
    from cuecard.errors import InvalidArgumentError

    has_failed = False
    for image_path in images:
        try:
            identification = call_server("identifications", {}, "", [image_path])
        except InvalidArgumentError as error:
            print_notice(f"Error: {error}")
            has_failed = True
            continue
        label = identification["user"] or ("unknown" if identification["faces"] else "no face")
        print_result(
            f"{image_path}: {label}",
            {"file": str(image_path), "user": identification["user"]},
            as_json=json,
        )
    raise Exit(has_failed)


@user_app.command("code")
def issue_sign_in_code(user: UserIdArgument, json: JsonOption = False) -> None:
    """Print a new code with which a user can sign in at a kiosk."""
    response = call_server(f"{_build_user_path(user)}/code", {})
    print_result(response["code"], response, as_json=json)


@user_app.command("train")
def train_classifier(
    dataset_directory: Annotated[
        Path, Argument(metavar="FOLDER", help="Has a subdirectory of images per user id.")
    ],
    base: Annotated[
        Path | None,
        Option(metavar="FILE", exists=True, help="A YOLO11 classifier to start from."),
    ] = None,
    epochs: Annotated[int, Option(min=1)] = 30,
) -> None:
    """Train YOLO11 on enrolled users, and make it the recogniser. Needs the yolo extra."""
    import asyncio

    from cuecard.runtime.context import open_store
    from cuecard.settings import load_settings
    from cuecard_vision.yolo import training

    async def run_training() -> list[str]:
        async with open_store(settings := load_settings()) as store:
            return await training.train_classifier(dataset_directory, base, epochs, settings, store)

    print_notice(f"YOLO11 now recognises {', '.join(asyncio.run(run_training()))}")


@user_app.command("results")
def print_results(
    user: Annotated[str | None, Argument(metavar="[ID]", help="By default, all users.")] = None,
    json: JsonOption = False,
) -> None:
    """Print attempts, hints and completion as CSV."""
    query = f"?{urlencode({'user': user})}" if user else ""
    if json:
        for result in call_server(f"results{query}"):
            print_result("", result, as_json=True)
    else:
        print(call_server(f"results.csv{query}"), end="")


def _build_user_path(user: str) -> str:
    return f"users/{quote(user, safe='')}"
