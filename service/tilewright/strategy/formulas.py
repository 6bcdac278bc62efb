"""Expressions with `size(N)`, which wait for an op. Until then, their keys hold stand-ins."""

from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import ValidationError

from tilewright.strategy.document import Document, KeyPath
from tilewright.strategy.faults import explain
from tilewright.strategy.steps import Step
from tilewright.strategy.values import Node

AnyStep = TypeVar("AnyStep", bound=Step)


def with_values(step: AnyStep, values: Mapping[KeyPath, object]) -> AnyStep:
    """Checked as if they had been written."""
    try:
        bound = type(step).model_validate(replaced(dict(step), values))
    except ValidationError as error:
        raise explain(error.errors(), Document(None)) from None
    bound.place(step.places)
    bound.defer({path: text for path, text in step.formulas.items() if path not in values})
    return bound


def replaced(keys: dict[str, Any], values: Mapping[KeyPath, object]) -> dict[str, Any]:
    for path, value in values.items():
        keys = _replaced(keys, path, value)
    return keys


def _replaced(holder: Any, path: KeyPath, value: object) -> Any:
    if not path:
        return value
    is_node = isinstance(holder, Node)
    changed = {key: it for key, it in holder if it is not None} if is_node else holder.copy()
    # In JSON, an operand's number is a text.
    key = int(path[0]) if str(path[0]).isdecimal() else path[0]
    changed[key] = _replaced(changed[key], path[1:], value)
    return changed
