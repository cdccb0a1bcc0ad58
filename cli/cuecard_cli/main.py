"""The root Typer app. Commands import their dependencies lazily, to keep `--help` fast."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from cuecard_cli.commands.credentials import kiosk_app, token_app
from cuecard_cli.commands.robot.options import robot_app
from cuecard_cli.commands.scenario.options import scenario_app
from cuecard_cli.commands.user import user_app
from cuecard_cli.output import JsonOption

app = Typer(
    help="Talking agents whose behaviour is a scenario that you swap live.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"token_normalize_func": str.lower},
    rich_markup_mode=None,
)
models_app = Typer(help="Fetch and serve models.", no_args_is_help=True)
app.add_typer(scenario_app, name="scenario")
app.add_typer(user_app, name="user")
app.add_typer(robot_app, name="robot")
app.add_typer(models_app, name="models")
app.add_typer(token_app, name="token")
app.add_typer(kiosk_app, name="kiosk")


class ServiceName(StrEnum):
    """The services, in the order of their default ports."""

    WEB = "web"
    AUDIO = "audio"
    PROMPT = "prompt"
    GATEWAY = "gateway"
    TOOLS = "tools"
    VISION = "vision"
    AVATAR = "avatar"
    ROBOT = "robot"


FIRST_PORT = 8000
PortOption = Annotated[int, Option(min=0, max=65535, help="0 selects a free port.")]
ScenarioOption = Annotated[str | None, Option(metavar="NAME", help="The scenario to start in.")]
DeviceOption = Annotated[str | None, Option(metavar="DEVICE", help="An index, or part of a name.")]
CameraOption = Annotated[bool, Option("--camera", help="Stream video from the first camera.")]
CameraSourceOption = Annotated[
    str | None, Option(metavar="SOURCE", help="Stream from a camera index, a video or an image.")
]
RobotOption = Annotated[
    str | None, Option(metavar="NAME", help="The robot to command, if not the default.")
]
UserOption = Annotated[str | None, Option(metavar="ID", help="The session's user.")]


@app.command("up")
def serve_all_services(port: PortOption = FIRST_PORT) -> None:
    """Run every service in one process."""
    from cuecard_cli.commands import serve

    serve.serve_all(list(ServiceName), port)


@app.command("serve")
def serve_service(
    service: ServiceName,
    port: Annotated[
        int | None, Option(min=0, max=65535, help="By default 8000 to 8007, in the order listed.")
    ] = None,
) -> None:
    """Run one service, on NATS and Redis."""
    from cuecard_cli.commands import serve

    serve.serve_one(
        service, FIRST_PORT + list(ServiceName).index(service) if port is None else port
    )


def _get_camera_source(camera: bool, camera_from: str | None) -> str | None:
    return camera_from or ("0" if camera else None)


@app.command("chat")
def run_text_conversation(
    scenario: ScenarioOption = None,
    user: UserOption = None,
    robot: RobotOption = None,
    camera: CameraOption = False,
    camera_from: CameraSourceOption = None,
    json: JsonOption = False,
) -> None:
    """Chat with the agent, one turn for each line of standard input."""
    from cuecard_cli.commands.conversation import batch

    source = _get_camera_source(camera, camera_from)
    batch.run_chat(as_json=json, model=scenario, user=user, robot=robot, camera=source)


@app.command("talk")
def run_voice_conversation(
    microphone: DeviceOption = None,
    speaker: DeviceOption = None,
    devices: Annotated[bool, Option("--devices", help="List the audio devices.")] = False,
    push_to_talk: Annotated[
        bool, Option("--push-to-talk", help="For loud rooms: Enter records, and Enter sends.")
    ] = False,
    wav: Annotated[
        Path | None, Option(metavar="FILE", help="Use this recording in place of audio devices.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="With --wav, save the reply as a WAV file.")
    ] = None,
    scenario: ScenarioOption = None,
    user: UserOption = None,
    robot: RobotOption = None,
    camera: CameraOption = False,
    camera_from: CameraSourceOption = None,
    json: JsonOption = False,
) -> None:
    """Speak with the agent, through this machine's microphone and loudspeaker."""
    from cuecard_cli.commands.conversation import batch, interactive

    source = _get_camera_source(camera, camera_from)
    session_options = {"model": scenario, "user": user, "robot": robot, "camera": source}
    if wav:
        batch.run_recorded_conversation(wav, out, as_json=json, **session_options)
    elif out:
        raise BadParameter("it requires --wav", param_hint="--out")
    elif devices:
        interactive.list_devices(as_json=json)
    else:
        interactive.run_live_conversation(
            microphone, speaker, push_to_talk=push_to_talk, as_json=json, **session_options
        )


# A text such as "-5" is not an option.
@app.command("pronounce", context_settings={"ignore_unknown_options": True})
def print_spoken_forms(
    texts: Annotated[list[str], Argument(metavar="TEXT...")],
    scenario: Annotated[
        Path | None, Option(metavar="FILE", help="Use this scenario's language and pronunciations.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Print what the voice would be given for each text."""
    from cuecard_cli.commands import pronounce

    pronounce.print_spoken_forms(texts, scenario, as_json=json)


@app.command("doctor")
def run_diagnostics(json: JsonOption = False) -> None:
    """Check the configuration, the models and the servers."""
    from cuecard_cli.commands.doctor import checks

    checks.run_checks(as_json=json)


@models_app.command("pull")
def pull_models(
    link_llm: Annotated[
        Path | None, Option(metavar="PATH", help="Link the GGUF file here, for another server.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Fetch and convert the models ahead of time."""
    from cuecard_cli.commands import models

    models.pull_models(link_llm, as_json=json)


@models_app.command("serve")
def serve_llm(port: PortOption = 8080) -> None:
    """Run the built-in language model alone, for gateways to share."""
    from cuecard_cli.commands import models

    models.serve_llm(port)


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(prog_name="cuecard")
    except Exception as error:
        from cuecard.errors import CuecardError

        if not isinstance(error, CuecardError):
            raise
        sys.exit(f"Error: {error}")
