"""The library, validation without a program, conversion, and the JSON Schema."""

import functools
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from tilewright import protocol, strategy
from tilewright.api import openapi
from tilewright.api.access import Owner
from tilewright.api.dispatch import Dispatching
from tilewright.api.routes.work import Post
from tilewright.errors import InputError

router = APIRouter(prefix="/v1", tags=["strategies"])


@router.get("/strategies")
def list_strategies() -> list[protocol.LibraryEntry]:
    """The strategies that can be used by name."""
    return [_entry(name) for name in strategy.library.names()]


@router.post(
    "/strategies/validate",
    response_model=protocol.ValidateResult,
    openapi_extra=openapi.request_body("validate"),
)
async def validate_strategy(request: Request, owner: Owner, dispatcher: Dispatching) -> Response:
    """Checks a strategy as far as that is possible without IR."""
    return await Post(request, dispatcher, owner).answer("validate")


@router.post(
    "/strategies/convert",
    response_model=protocol.ConvertResult,
    openapi_extra=openapi.request_body("convert"),
)
async def convert_strategy(request: Request, owner: Owner, dispatcher: Dispatching) -> Response:
    """Writes steps as a script in MLIR's transform dialect, or a script as steps."""
    return await Post(request, dispatcher, owner).answer("convert")


@router.get("/strategies/{name}")
def get_strategy(name: str) -> protocol.LibraryEntry:
    """One strategy of the library."""
    try:
        return _entry(name)
    except InputError as error:
        raise HTTPException(404, error.diagnostics[0].message) from None


@router.get("/schema/strategy")
@functools.cache
def get_strategy_schema() -> dict[str, Any]:
    """JSON Schema of a strategy file, for editors."""
    return strategy.json_schema()


@functools.cache
def _entry(name: str) -> protocol.LibraryEntry:
    text = strategy.library.text(name)
    loaded = strategy.load(text)
    params = {key: value for key, value in loaded.params.items() if key in loaded.used_params}
    return protocol.LibraryEntry(
        name=name, description=loaded.description, params=params, yaml=text
    )
