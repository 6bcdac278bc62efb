"""From the body of a POST, JSON or a multipart form, to a request model."""

import asyncio
import codecs
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, TypeVar, cast

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from python_multipart.exceptions import FormParserError
from starlette.datastructures import Headers, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from tilewright.api import forms
from tilewright.errors import InputError
from tilewright.protocol import request_error
from tilewright.settings import KIB, limits
from tilewright.strategy.values import quote

Model = TypeVar("Model", bound=BaseModel)
JSON, MULTIPART = "application/json", "multipart/form-data"
_LARGE_BYTES = 256 * KIB


@dataclass(frozen=True)
class Body:
    """A body that has arrived in full."""

    headers: Headers
    file: UploadFile

    async def read(self, model: type[Model]) -> Model:
        if await self.file.read(len(forms.GZIP_MAGIC)) == forms.GZIP_MAGIC:
            raise _compressed("gzip")
        await self.file.seek(0)
        is_json = _media_type(self.headers) == JSON
        fields = await (self._json() if is_json else self._form(model))
        _check_value_count(fields)
        try:
            return model.model_validate(fields)
        except ValidationError as error:
            raise request_error(error.errors()) from None

    async def _json(self) -> object:
        text = forms.decode((await self.file.read()).removeprefix(codecs.BOM_UTF8), "the body")
        return forms.parse_json(text, "the body")

    async def _form(self, model: type[BaseModel]) -> dict[str, object]:
        parser = _FormParser(self.headers, self._chunks(), max_part_size=limits().max_body_bytes)
        try:
            form = await parser.parse()
        except (MultiPartException, FormParserError) as error:
            raise InputError.at("request", f"the multipart form is malformed: {error}") from None
        try:
            if not parser.has_ended:
                message = "the multipart form ends without its closing boundary"
                raise InputError.at("request", f"{message}\nend it with the line `--BOUNDARY--`")
            return await forms.to_fields(form, model)
        finally:
            await form.close()

    async def _chunks(self) -> AsyncGenerator[bytes, None]:
        while chunk := await self.file.read(_LARGE_BYTES):
            yield chunk


class _FormParser(MultiPartParser):
    has_ended = False

    def on_end(self) -> None:
        self.has_ended = True


@asynccontextmanager
async def received(request: Request) -> AsyncIterator[Body]:
    """Reading a body takes several times its size, so large ones wait on disk and take turns."""
    _check_headers(request.headers)
    with SpooledTemporaryFile(_LARGE_BYTES) as spool:
        file = UploadFile(cast(BinaryIO, spool))
        try:
            async with asyncio.timeout(limits().timeout_s):
                async for chunk in _limited_body(request):
                    await file.write(chunk)
        except (TimeoutError, ClientDisconnect):
            limit = limits().describe("timeout_s")
            raise HTTPException(408, f"the body did not arrive in full within {limit}") from None
        is_large = spool.tell() > _LARGE_BYTES
        await file.seek(0)
        async with request.app.state.large_body_turn if is_large else nullcontext():
            yield Body(request.headers, file)


def _media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def _check_headers(headers: Headers) -> None:
    if _media_type(headers) not in (JSON, MULTIPART):
        hint = "with curl, use `--json @FILE` or `-F ir=@FILE`, not `-d`"
        raise HTTPException(415, f"the Content-Type must be {JSON} or {MULTIPART}\n{hint}")
    for encoding in headers.getlist("content-encoding"):
        if encoding.lower() not in ("", "identity"):
            raise _compressed(encoding)


def _compressed(encoding: str) -> HTTPException:
    message = f"the body is encoded with {quote(encoding)}\nsend it uncompressed"
    return HTTPException(415, message, {"Accept-Encoding": "identity"})


async def _limited_body(request: Request) -> AsyncGenerator[bytes, None]:
    _check_size(int(request.headers.get("content-length", 0)))
    received = 0
    async for chunk in request.stream():
        received += len(chunk)
        _check_size(received)
        yield chunk


def _check_value_count(fields: object) -> None:
    """Millions of faulty values fit in a body, and pydantic would describe every one."""
    values = [fields]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
        if len(values) > limits().max_strategy_nodes:
            raise forms.too_many_values()


def _check_size(size: int) -> None:
    if size > limits().max_body_bytes:
        limit = limits().describe("max_body_bytes")
        raise HTTPException(413, f"the body has more bytes than {limit}")
