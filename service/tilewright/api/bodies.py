"""From the body of a POST, JSON or a multipart form, to a request model."""

from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from typing import TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import Headers

from tilewright.api import forms, uploads
from tilewright.api.uploads import Upload
from tilewright.protocol import request_error
from tilewright.settings import limits
from tilewright.strategy.values import quote

Model = TypeVar("Model", bound=BaseModel)
JSON, MULTIPART = "application/json", "multipart/form-data"


@dataclass(frozen=True)
class Body:
    """A body that has arrived in full: JSON, or the parts of a form."""

    content: Upload | list[Upload]
    end_turn: Callable[[], None]

    def read(self, model: type[Model]) -> tuple[Model, list[Upload]]:
        """With the form's files that the request names as blobs, and that are yet to be stored."""
        if isinstance(self.content, Upload):
            fields, files = _json(self.content.read()), list[Upload]()
        else:
            fields, files = forms.to_fields(self.content, model)
        _check_value_count(fields)
        try:
            return model.model_validate(fields), files
        except ValidationError as error:
            raise request_error(error.errors()) from None


def _json(data: bytes) -> object:
    if data.startswith(forms.GZIP_MAGIC):
        raise _compressed("gzip")
    return forms.parse_json(forms.decode(data, "the body"), "the body")


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[Body]:
    """Reading a body takes several times its size, so large ones wait on disk and take turns."""
    _check_media_type(request.headers)
    check_encoding(request.headers)
    with uploads.spool_for(request) as spool, ExitStack() as turn:
        content: Upload | list[Upload]
        if _media_type(request.headers) == JSON:
            content = await uploads.receive_whole(request, spool, "max_body_bytes")
        else:
            content = await uploads.receive_form(request, spool)
        if spool.tell() > uploads.LARGE_BYTES:
            await request.app.state.large_body_turn.acquire()
            turn.callback(request.app.state.large_body_turn.release)
        yield Body(content, turn.close)


def _media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def _check_media_type(headers: Headers) -> None:
    if _media_type(headers) not in (JSON, MULTIPART):
        hint = "with curl, use `--json @FILE` or `-F ir=@FILE`, not `-d`"
        raise HTTPException(415, f"the Content-Type must be {JSON} or {MULTIPART}\n{hint}")


def check_encoding(headers: Headers) -> None:
    for encoding in headers.getlist("content-encoding"):
        if encoding.lower() not in ("", "identity"):
            raise _compressed(encoding)


def _compressed(encoding: str) -> HTTPException:
    message = f"the body is encoded with {quote(encoding)}\nsend it uncompressed"
    return HTTPException(415, message, {"Accept-Encoding": "identity"})


def _check_value_count(fields: object) -> None:
    """Millions of faulty values fit in a body, and pydantic would describe every one."""
    values = [fields]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > limits().max_strategy_nodes:
            raise forms.too_many_values()
