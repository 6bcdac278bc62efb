"""Gives each request an id, a line in the log and a place in the metrics."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from prometheus_client import Counter, Histogram
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tilewright.api import problems
from tilewright.jobs import logs

logger = logging.getLogger(__name__)

_REQUESTS = Counter(
    "tilewright_http_requests", "Requests that were answered.", ["method", "route", "status"]
)
_SECONDS = Histogram(
    "tilewright_http_request_seconds",
    "Time to answer, the wait in the queue included.",
    ["route"],
    buckets=(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300),
)
_USABLE_ID = re.compile(r"[A-Za-z0-9._-]{1,64}")
_POLLED_ROUTES = ("/healthz", "/metrics")


class ObservationMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id = given if _USABLE_ID.fullmatch(given) else secrets.token_hex(8)
        logs.context.set({"request_id": request_id})
        started, has_answered = time.monotonic(), False

        async def send_observed(message: Message) -> None:
            nonlocal has_answered
            if message["type"] == "http.response.start":
                has_answered = True
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = request_id
                headers["X-Content-Type-Options"] = "nosniff"
                _record(scope, message["status"], time.monotonic() - started)
            await send(message)

        try:
            await self._app(scope, receive, send_observed)
        except Exception as error:
            if has_answered:
                raise
            await problems.respond(error)(scope, receive, send_observed)


def current_request_id() -> str:
    return logs.context.get()["request_id"]


def _record(scope: Scope, status: int, seconds: float) -> None:
    # Labels come from fixed sets, so that no client can make the metrics grow.
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
    _REQUESTS.labels(method, route, status).inc()
    _SECONDS.labels(route).observe(seconds)
    is_routine = route in _POLLED_ROUTES and status == 200
    facts = {"method": method, "path": scope["path"], "status": status, "seconds": seconds}
    logger.log(logging.DEBUG if is_routine else logging.INFO, "request", extra=facts)
