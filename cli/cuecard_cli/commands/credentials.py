"""The `cuecard token` and `cuecard kiosk` commands."""

from datetime import datetime
from typing import Annotated, Any
from urllib.parse import quote

from typer import Argument, Option, Typer

from cuecard_cli.client.lazy_rest import call_server
from cuecard_cli.output import JsonOption, print_notice, print_result

token_app = Typer(help="Issue and revoke tokens.", no_args_is_help=True)
kiosk_app = Typer(help="Pair and revoke kiosks.", no_args_is_help=True)
RobotOption = Annotated[str | None, Option(metavar="NAME", help="The robot that it may command.")]


@token_app.command("issue")
def issue_token(
    user: Annotated[
        str | None, Option(metavar="ID", help="The user that it authenticates.")
    ] = None,
    operator: Annotated[bool, Option("--operator", help="Grant the operator role.")] = False,
    robot: RobotOption = None,
    hours: Annotated[float, Option(help="The token's lifetime.")] = 24,
    json: JsonOption = False,
) -> None:
    """Print a new token, which by default can only hold a conversation."""
    role = "operator" if operator else "client"
    credential = call_server(
        "tokens", {"role": role, "user": user, "robot": robot, "seconds": hours * 3600}
    )
    print_notice(
        f"Token {credential['id']} lasts until {_format_expiry(credential)}, and is shown only now."
    )
    print_result(credential["token"], credential, as_json=json)


@token_app.command("list")
def list_tokens(json: JsonOption = False) -> None:
    """List the valid tokens."""
    for token in call_server("tokens"):
        expiry = _format_expiry(token)
        line = f"{token['id']}  {token['role']:<9} {token['user'] or '-':<20} until {expiry}"
        print_result(line, token, as_json=json)


@token_app.command("revoke")
def revoke_token(token_id: Annotated[str, Argument(metavar="ID")]) -> None:
    """Revoke a token, and end its sessions."""
    call_server(f"tokens/{quote(token_id, safe='')}", method="DELETE")


@kiosk_app.command("pair")
def pair_kiosk(
    name: str,
    group: Annotated[str | None, Option(metavar="NAME", help="The kiosk group to join.")] = None,
    robot: RobotOption = None,
    url: Annotated[
        str | None, Option(help="The URL that the kiosk uses, if not CUECARD_URL.")
    ] = None,
    json: JsonOption = False,
) -> None:
    """Print a link to open once on a new kiosk."""
    from cuecard.settings import load_settings

    pairing = call_server("kiosks", {"device": name, "group": group, "robot": robot})
    link = f"{(url or load_settings().url).rstrip('/')}/?kiosk#pair={pairing['code']}"
    print_notice(f"Open this on the kiosk before {_format_expiry(pairing)}. It works once.")
    print_result(link, pairing | {"link": link}, as_json=json)


@kiosk_app.command("list")
def list_kiosks(json: JsonOption = False) -> None:
    """List the kiosks."""
    for kiosk in call_server("kiosks"):
        state = "paired" if kiosk["paired"] else "waiting to pair"
        expiry = _format_expiry(kiosk)
        line = f"{kiosk['device']:<20} {kiosk['group'] or '-':<20} {state} until {expiry}"
        print_result(line, kiosk, as_json=json)


@kiosk_app.command("revoke")
def revoke_kiosk(name: str) -> None:
    """Revoke a kiosk's credential, and end its sessions."""
    call_server(f"kiosks/{quote(name, safe='')}", method="DELETE")


def _format_expiry(credential: dict[str, Any]) -> str:
    return f"{datetime.fromtimestamp(credential['expires_at']).astimezone():%Y-%m-%d %H:%M %Z}"
