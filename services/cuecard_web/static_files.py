"""Serves the static pages and the operator's avatar file."""

import base64
import hashlib
import re
from importlib.resources import files

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.middleware.gzip import GZipMiddleware

from cuecard.observability.logging import log
from cuecard.settings import Settings

MAX_AVATAR_BYTES = 100 * 2**20


def build_content_security_policy() -> str:
    """Build the policy. A 3D model needs `blob:` for textures, and WebAssembly for its meshes."""
    page = (files("cuecard_web") / "static" / "index.html").read_bytes()
    (import_map,) = re.findall(rb'(?s)<script type="importmap">(.*?)</script>', page)
    digest = base64.b64encode(hashlib.sha256(import_map).digest()).decode()
    return (
        f"default-src 'self'; script-src 'self' 'wasm-unsafe-eval' 'sha256-{digest}'; "
        "img-src 'self' blob:; connect-src 'self' blob:; object-src 'none'; base-uri 'none'; "
        "form-action 'none'; frame-ancestors 'none'"
    )


def mount_static_files(app: FastAPI, settings: Settings) -> None:
    @app.get("/avatar.glb", include_in_schema=False)
    def get_avatar() -> Response:
        if settings.avatar is None:
            return Response(status_code=204)
        if problem := find_avatar_problem(settings):
            return JSONResponse({"detail": problem}, 404)
        return FileResponse(settings.avatar.expanduser(), media_type="model/gltf-binary")

    if problem := find_avatar_problem(settings):
        log.warning("the built-in character is shown", cause=problem, file=str(settings.avatar))
    static_files = StaticFiles(packages=[("cuecard_web", "static")], html=True)
    app.mount("/", GZipMiddleware(static_files, compresslevel=1))


def find_avatar_problem(settings: Settings) -> str | None:
    """Return why the avatar file is invalid, if it is.

    The file is served without authentication, so no other type of file may pass.
    """
    if settings.avatar is None:
        return None
    try:
        with settings.avatar.expanduser().open("rb") as file:
            header, size = file.read(12), file.seek(0, 2)
    except OSError as error:
        return f"CUECARD_AVATAR cannot be read: {error.strerror}"
    if not header.startswith(b"glTF"):
        return "CUECARD_AVATAR is not a GLB or VRM file"
    if size < int.from_bytes(header[8:], "little"):
        return "CUECARD_AVATAR is truncated"
    return (
        f"CUECARD_AVATAR is over {MAX_AVATAR_BYTES // 2**20} MiB"
        if size > MAX_AVATAR_BYTES
        else None
    )
