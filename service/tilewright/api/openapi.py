"""What FastAPI cannot see in the routes: bodies that we read ourselves, and problem replies."""

import functools
from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from tilewright.api import bodies, problems
from tilewright.jobs.kinds import KINDS

_REFERENCE = "#/components/schemas/{model}"
_EXAMPLE_IR = """\
func.func @matmul(%a: memref<24x64xf32>, %b: memref<64x192xf32>, %c: memref<24x192xf32>) {
  linalg.matmul ins(%a, %b : memref<24x64xf32>, memref<64x192xf32>) outs(%c : memref<24x192xf32>)
  return
}
"""
_EXAMPLES: dict[str, dict[str, object]] = {
    "transform": {"ir": _EXAMPLE_IR, "strategy": "register-tile"},
    "compile": {"ir": _EXAMPLE_IR, "strategy": "register-tile"},
    "compare": {"ir": _EXAMPLE_IR, "strategies": {"tiled": "register-tile", "auto": "auto"}},
    "tune": {"ir": _EXAMPLE_IR, "budget_s": 10},
    "convert": {"strategy": "register-tile", "to": "transform", "program": _EXAMPLE_IR},
    "validate": {"strategy": "steps: [{tile: {sizes: [4, 32]}}, vectorize]"},
}


def _schema(model: str) -> dict[str, Any]:
    return {"schema": {"$ref": _REFERENCE.format(model=model)}}


def _problem(description: str) -> dict[str, Any]:
    return {"description": description, "content": {problems.MEDIA_TYPE: _schema("Problem")}}


PROBLEMS: dict[int | str, dict[str, Any]] = {
    "4XX": _problem("The request is at fault, or the queue is full (429)."),
    "5XX": _problem("A bug in Tilewright (500), or no worker or database (503)."),
}


def request_body(kind: str) -> dict[str, Any]:
    schema = _schema(KINDS[kind].request.__name__)
    content = {bodies.JSON: schema | {"example": _EXAMPLES[kind]}, bodies.MULTIPART: schema}
    return {"requestBody": {"required": True, "content": content}}


def complete(app: FastAPI) -> None:
    generate = app.openapi

    @functools.cache
    def generate_with_requests() -> dict[str, Any]:
        requests: list[type[BaseModel]] = [KINDS[kind].request for kind in _EXAMPLES]
        _, schemas = models_json_schema(
            [(model, "validation") for model in requests], ref_template=_REFERENCE
        )
        document = generate()
        document["components"]["schemas"] |= schemas["$defs"]
        return document

    app.openapi = generate_with_requests  # type: ignore[method-assign]
