"""Runs a request on a server."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from tilewright.cli import terminal
from tilewright.cli.failures import CommandError
from tilewright.cli.uploading import upload
from tilewright.errors import InputError
from tilewright.jobs.kinds import Reply
from tilewright.protocol import Job, Problem, ProgramRequest, Progress
from tilewright.strategy.values import quote

ROUTES = {"validate": "/v1/strategies/validate", "convert": "/v1/strategies/convert"}
# The server bounds a job's time, but not its wait in the queue.
TIMEOUT = httpx.Timeout(30, connect=10, read=None)
CANCEL_TIMEOUT_S = 5
POLL_S = 0.25
TRIES_ON_A_FULL_QUEUE = 10
LONGEST_RETRY_S = 30


class Server:
    def __init__(self, url: str, api_key: str | None) -> None:
        self._client = httpx.Client(
            base_url=_check_url(url), headers=_authorization(api_key), timeout=TIMEOUT
        )

    def run(
        self, kind: str, request: BaseModel, progress: Callable[[Progress], None], is_long: bool
    ) -> Reply:
        """Long work, and any on files, is a job that is polled. Ctrl-C or SIGTERM cancels it."""
        try:
            with self._client:
                response = self._start(kind, request, progress, is_long)
                if response.status_code == httpx.codes.ACCEPTED:
                    reply = self._follow(Job.model_validate_json(response.text), progress)
                else:
                    reply = Reply(response.status_code, response.text)
            reply.parse(kind)
        except httpx.HTTPError as error:
            hint = "is `tilewright serve` running there?"
            raise self._failure(f"no answer from {self._address}: {error}\n  {hint}") from None
        except ValidationError:
            answer = f"{response.status_code} {response.reason_phrase}"
            message = f"{self._address} answered {answer}, but not as Tilewright does"
            raise self._failure(f"{message}\n  check --server") from None
        return reply

    def _start(
        self, kind: str, request: BaseModel, progress: Callable[[Progress], None], is_long: bool
    ) -> httpx.Response:
        if isinstance(request, ProgramRequest):
            uploaded = upload(self._client, request, progress)
            if isinstance(uploaded, httpx.Response):
                return uploaded
            request, is_long = uploaded, is_long or bool(uploaded.blobs())
        return self._submit(kind, request) if is_long else self._post(kind, request, {})

    def _submit(self, kind: str, request: BaseModel) -> httpx.Response:
        headers = {"Prefer": "respond-async", "Idempotency-Key": secrets.token_hex(16)}
        try:
            return self._post(kind, request, headers)
        except KeyboardInterrupt:
            # The job may be stored, and its id on the way. The key gets us the id again.
            self._client.timeout = httpx.Timeout(CANCEL_TIMEOUT_S)
            with suppress(httpx.HTTPError, ValidationError):
                self._cancel(Job.model_validate_json(self._post_once(kind, request, headers).text))
            raise

    def _post(self, kind: str, request: BaseModel, headers: dict[str, str]) -> httpx.Response:
        for _ in range(TRIES_ON_A_FULL_QUEUE - 1):
            response = self._post_once(kind, request, headers)
            wait = response.headers.get("Retry-After", "")
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS or not wait.isdecimal():
                return response
            terminal.say(f"the server's queue is full; trying again in {wait} s", stderr=True)
            time.sleep(min(int(wait), LONGEST_RETRY_S))
        return self._post_once(kind, request, headers)

    def _post_once(self, kind: str, request: BaseModel, headers: dict[str, str]) -> httpx.Response:
        return self._client.post(
            ROUTES.get(kind, f"/v1/{kind}"),
            content=request.model_dump_json(exclude_unset=True),
            headers=headers | {"Content-Type": "application/json"},
        )

    def _follow(self, job: Job, progress: Callable[[Progress], None]) -> Reply:
        route = f"/v1/jobs/{job.id}"
        try:
            terminal.notify(f"job {job.id} on {self._address}")
            while True:
                response = self._client.get(route)
                if not response.is_success:
                    return Reply(response.status_code, response.text)
                job = Job.model_validate_json(response.text)
                if job.status not in ("queued", "running"):
                    return self._outcome(job, response.json())
                progress(job.progress or Progress(message=job.status))
                time.sleep(POLL_S)
        except (KeyboardInterrupt, OSError):  # The latter, once nobody reads our output.
            self._cancel(job)
            raise

    def _cancel(self, job: Job) -> None:
        try:
            self._client.delete(f"/v1/jobs/{job.id}", timeout=CANCEL_TIMEOUT_S).raise_for_status()
        except httpx.HTTPError:
            terminal.notify(f"the job {job.id} could not be cancelled, and may still run")

    def _outcome(self, job: Job, body: dict[str, Any]) -> Reply:
        if job.status == "succeeded":
            return Reply(httpx.codes.OK, to_json(body["result"]).decode())
        if job.status == "failed" and job.error is not None:
            return Reply.of(job.error)
        raise self._failure(f"the job {job.id} was cancelled on the server")

    @property
    def _address(self) -> str:
        return str(self._client.base_url.copy_with(userinfo=b"")).removesuffix("/")

    def _failure(self, detail: str) -> CommandError:
        return CommandError(Problem(title="No result", status=502, detail=detail))


def _check_url(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        parsed = httpx.URL(url)
        if parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16:
            return parsed
    hint = "write for example http://localhost:8000"
    raise InputError.at("request", f"--server {quote(url)} is no HTTP address\n{hint}")


def _authorization(api_key: str | None) -> dict[str, str]:
    key = (api_key or "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError.at("request", "the API key has characters that are not printable ASCII")
    return {"Authorization": f"Bearer {key}"} if key else {}
