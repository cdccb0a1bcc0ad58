"""Calls the REST API with lazy imports, so that `--help` does not load an HTTP library."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any


def call_server(
    path: str,
    body: object = None,
    method: str = "",
    images: Sequence[Path] = (),
    headers: dict[str, str] | None = None,
) -> Any:
    from cuecard.settings import load_settings
    from cuecard_cli.client.connections import send_rest_request

    return send_rest_request(load_settings(), path, body, method, images, headers=headers)
