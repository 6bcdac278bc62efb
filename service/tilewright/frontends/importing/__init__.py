"""What the importers of models share: from the `torch` dialect to the text of plain linalg."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilewright import workshop
from tilewright.cache.keys import digest
from tilewright.errors import InputError
from tilewright.frontends.program import SourceCheck
from tilewright.ir.constants import Weights
from tilewright.ir.declared import as_carried

# Passes need to see the tensors that are sizes, axes, scales or bounds.
MOST_INLINE_INDICES = 256
MOST_INLINE_NUMBERS = 16


class SourceError(Exception):
    """The model's own framework cannot run it on these inputs."""


@dataclass(frozen=True)
class Imported:
    text: str
    # At least those that the text names.
    weights: Weights
    used_params: set[str] = field(default_factory=set)
    source_check: SourceCheck | None = None
    # By `INPUT_DIMENSION`: what the model calls that size.
    size_names: dict[str, str] = field(default_factory=dict)


def is_weight(dtype: np.dtype[Any], size: int) -> bool:
    return size > (MOST_INLINE_INDICES if dtype in (np.int32, np.int64) else MOST_INLINE_NUMBERS)


def signless(array: NDArray[Any]) -> NDArray[Any]:
    """In linalg the ops have the sign, and integers have none. Small types are bytes."""
    return array if array.dtype.kind == "c" else as_carried(array)


def size_parameter(name: str, value: object) -> int:
    if type(value) is not int or not 0 <= value < 2**31:
        cause = f"parameter `{name}` is `{value}`, and it is a size of the model"
        raise InputError.at("request", f"{cause}\ngive a whole number from 0, in digits")
    return value


def memoized(causes: Iterable[bytes], make: Callable[[], str]) -> str:
    """The text that `make` gives, which must follow from `causes` alone."""
    key = f"import {digest(*causes)}"
    if (known := workshop.current().recall(key)) is not None:
        return known.decode()
    workshop.current().progress(0, "importing the model")
    text = make()
    workshop.current().remember(key, text.encode())
    return text
