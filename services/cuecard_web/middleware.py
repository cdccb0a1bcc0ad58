"""ASGI middleware that validates every request before it is routed."""

import re
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from cuecard.settings import Settings
from cuecard.urls import is_loopback
from cuecard_web.static_files import build_content_security_policy

MAX_BODY_BYTES = 64 * 1024
MAX_IMAGE_UPLOAD_BYTES = 100 * 2**20
IMAGE_UPLOAD_PATH_PATTERN = re.compile(r"/v1/(identifications|users/[^/]+/face)")
SECURITY_HEADERS = [
    (b"content-security-policy", build_content_security_policy().encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cache-control", b"no-cache"),
]


class SecurityMiddleware:
    """Checks the Host, Origin and body size, applies CORS, and adds security headers."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        # With no token, checking the Host header is the only defense against DNS rebinding.
        self._is_loopback_only = settings.token is None
        origins = settings.allowed_origins.split(",")
        self._origins = {origin.strip().rstrip("/").lower() for origin in origins} - {""}
        self._app = CORSMiddleware(
            app, [*self._origins], allow_methods=["*"], allow_headers=["*"], expose_headers=["ETag"]
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *SECURITY_HEADERS]
            await send(message)

        app = self._check_request(Headers(scope=scope), scope["path"]) or self._app
        await app(scope, receive, send_with_security_headers)

    def _check_request(self, headers: Headers, path: str) -> JSONResponse | None:
        """Return an error response if the request must be rejected."""
        host, origin = headers.get("host", "").lower(), headers.get("origin", "").lower()
        if self._is_loopback_only and not _is_loopback_host(host):
            return _build_error_response(
                403, "Without CUECARD_TOKEN, Cuecard answers only to localhost."
            )
        if origin and origin not in {f"http://{host}", f"https://{host}", *self._origins}:
            return _build_error_response(
                403, "This page's origin is not in CUECARD_ALLOWED_ORIGINS."
            )
        if "transfer-encoding" in headers:
            return _build_error_response(411, "A request with a body needs a Content-Length.")
        content_length = int(headers.get("content-length", 0))
        if IMAGE_UPLOAD_PATH_PATTERN.fullmatch(path):
            if content_length > MAX_IMAGE_UPLOAD_BYTES:
                return _build_error_response(
                    413, f"Pictures may be at most {MAX_IMAGE_UPLOAD_BYTES // 2**20} MiB in all."
                )
        elif content_length > MAX_BODY_BYTES:
            return _build_error_response(
                413, f"A request may be at most {MAX_BODY_BYTES // 1024} KiB."
            )
        return None


def _is_loopback_host(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False


def _build_error_response(status: int, detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail}, status)
