"""From the body of a POST, JSON or a multipart form, to a request model."""

import asyncio
import codecs
from collections.abc import AsyncGenerator
from typing import TypeVar

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from python_multipart.exceptions import FormParserError
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect

from tilewright.api import forms
from tilewright.errors import InputError
from tilewright.models import request_error
from tilewright.settings import limits

Model = TypeVar("Model", bound=BaseModel)
JSON, MULTIPART = "application/json", "multipart/form-data"


async def read(request: Request, model: type[Model]) -> Model:
    try:
        async with asyncio.timeout(limits().timeout_s):
            fields = await _read_fields(request, model)
    except (TimeoutError, ClientDisconnect):
        limit = limits().describe("timeout_s")
        raise HTTPException(408, f"the body did not arrive in full within {limit}") from None
    _check_value_count(fields)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise request_error(error.errors()) from None


async def _read_fields(request: Request, model: type[BaseModel]) -> object:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type == JSON:
        body = b"".join([chunk async for chunk in _limited_body(request)])
        text = forms.decode(body.removeprefix(codecs.BOM_UTF8), "the body")
        return forms.parse_json(text, "the body")
    if media_type == MULTIPART:
        return await _read_form(request, model)
    hint = "with curl, use `--json @FILE` or `-F ir=@FILE`, not `-d`"
    raise HTTPException(415, f"the Content-Type must be {JSON} or {MULTIPART}\n{hint}")


async def _read_form(request: Request, model: type[BaseModel]) -> dict[str, object]:
    parser = MultiPartParser(
        request.headers, _limited_body(request), max_part_size=limits().max_body_bytes
    )
    try:
        form = await parser.parse()
    except (MultiPartException, FormParserError) as error:
        raise InputError.at("request", f"the multipart form is malformed: {error}") from None
    try:
        return await forms.to_fields(form, model)
    finally:
        await form.close()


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
            limit = limits().describe("max_strategy_nodes")
            raise InputError.at("request", f"the body has more JSON values than {limit}")


def _check_size(size: int) -> None:
    if size > limits().max_body_bytes:
        limit = limits().describe("max_body_bytes")
        raise HTTPException(413, f"the body has more bytes than {limit}")
