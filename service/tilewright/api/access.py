"""Who may ask: holders of an API key, and never a web page from elsewhere."""

import hashlib
import ipaddress
import re
import secrets
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from tilewright.settings import Settings

_ANONYMOUS = "anonymous"
_READING_METHODS = ("GET", "HEAD", "OPTIONS")
_bearer = HTTPBearer(auto_error=False, description="One of TILEWRIGHT_API_KEYS, if that is set.")


async def identify(
    request: Request, credentials: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)]
) -> str:
    """The name under which the caller's jobs are stored: a hash, so that no key is."""
    settings: Settings = request.app.state.settings
    if not settings.api_keys:
        return _ANONYMOUS
    if credentials is None:
        raise _unauthorized("this server needs an API key\nsend `Authorization: Bearer KEY`")
    given = credentials.credentials.encode("latin-1")  # The header's own bytes.
    known = (key.get_secret_value().encode() for key in settings.api_keys)
    if not any(secrets.compare_digest(given, key) for key in known):
        raise _unauthorized("this server does not know that API key")
    return hashlib.sha256(given).hexdigest()


Owner = Annotated[str, Depends(identify)]


class BrowserGuard:
    """A browser sends forms to any address that a page names, localhost included."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._needs_key = bool(settings.api_keys)
        self._names = {"localhost", *(name.lower() for name in settings.allowed_hosts)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            headers = Headers(scope=scope)
            if not self._needs_key:
                self._check_host(headers.get("host", "localhost"))
            if scope["method"] not in _READING_METHODS and _is_cross_origin(headers):
                raise HTTPException(403, "a web page from another origin may not send work here")
        await self._app(scope, receive, send)

    def _check_host(self, host: str) -> None:
        """A page becomes same-origin by pointing its own name at us. It cannot with an address."""
        name = re.sub(r":\d*$", "", host).strip("[]").lower()
        if name not in self._names and not _is_address(name):
            message = f"this server does not answer to the name `{name}`"
            hint = "add the name to TILEWRIGHT_ALLOWED_HOSTS, or set TILEWRIGHT_API_KEYS"
            raise HTTPException(403, f"{message}\n{hint}")


def _is_cross_origin(headers: Headers) -> bool:
    # Browsers send Sec-Fetch-Site to HTTPS and localhost only. Other clients send neither header.
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True


def _unauthorized(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})
