"""A caller's tensors as the arrays that a kernel takes, and its results as theirs. No copies."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import ml_dtypes
import numpy as np

from tilewright.backends.cpu.signature import Signature, Slot
from tilewright.errors import InputError
from tilewright.ir.declared import DType, Interface, as_carried, as_declared
from tilewright.runtime.arguments import bundled, unbundled


def is_foreign(value: object) -> bool:
    """Whether it is another library's tensor."""
    return hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray | np.generic)


def call(
    function: Callable[..., Any], signature: Signature, interface: Interface, values: Sequence[Any]
) -> Any:
    """The results are of the library that the first foreign argument is of."""
    arguments = list(values)
    slots = zip(signature.parameters, interface.parameters, values, strict=False)
    for number, (slot, declared, value) in enumerate(slots):
        if is_foreign(value):
            value = as_array(number, value)
            value = value if slot.rank is not None or value.ndim else value[()]
        arguments[number] = value if declared is None else _carried(number, slot, declared, value)
    returned = function(*arguments)
    example = next(filter(is_foreign, values), None)
    results = map(_as_result, unbundled(returned), interface.results)
    return bundled([_like(example, result) for result in results])


def with_declared_arrays(
    function: Callable[..., Any], interface: Interface, values: Sequence[Any]
) -> Any:
    """For a function that takes other libraries' tensors itself. Only NumPy's arrays change."""
    returned = function(*(as_carried(it) if isinstance(it, np.ndarray) else it for it in values))
    results = [
        as_declared(result, declared) if isinstance(result, np.ndarray) else result
        for result, declared in zip(unbundled(returned), interface.results, strict=True)
    ]
    return bundled(results)


def _as_result(result: Any, declared: DType | None) -> Any:
    if declared is None or isinstance(result, np.ndarray):
        return as_declared(result, declared)
    return np.asarray(result).astype(f"i{declared.itemsize}").view(declared).item()


def _carried(number: int, slot: Slot, declared: DType, value: Any) -> Any:
    rank = slot.rank - 1 if slot.rank and declared.kind == "c" else slot.rank
    if not rank and isinstance(value, int | float | complex | np.generic):
        if declared.kind in "iu":
            return value
        bits = as_carried(np.asarray(value).astype(declared))
        return bits if slot.rank is not None else bits.item()
    if not isinstance(value, np.ndarray) or (value.dtype, value.ndim) != (declared, rank):
        wanted = "a number" if rank is None else f"a {rank}-D array of {declared}"
        is_array = isinstance(value, np.ndarray)
        found = f"a {value.ndim}-D array of {value.dtype}" if is_array else type(value).__name__
        raise InputError.at("request", f"argument {number} must be {wanted}, but is {found}")
    return as_carried(value)


def as_array(number: int, tensor: Any) -> np.ndarray:
    dtype = None
    if _is_of_torch(tensor):
        tensor = tensor.detach()
        # NumPy takes none of these through DLPack, so they go as their bits.
        if dtype := getattr(ml_dtypes, str(tensor.dtype).removeprefix("torch."), None):
            tensor = tensor.view(getattr(sys.modules["torch"], f"int{8 * tensor.itemsize}"))
    try:
        array = np.from_dlpack(tensor)
    except (BufferError, RuntimeError, ValueError) as error:
        cause = f"argument {number} cannot be shared through DLPack: {error}"
        raise InputError.at("request", f"{cause}\npass a dense tensor on the CPU") from None
    return array.view(dtype) if dtype else array


def _like(example: Any, result: Any) -> Any:
    if not isinstance(result, np.ndarray):
        return result
    if _is_of_torch(example):
        torch = sys.modules["torch"]
        if hasattr(ml_dtypes, result.dtype.name):
            bits = torch.from_dlpack(result.view(f"i{result.itemsize}"))
            return bits.view(getattr(torch, result.dtype.name))
        return torch.from_dlpack(result)
    is_standard = hasattr(example, "__array_namespace__") and result.dtype.isbuiltin == 1
    return example.__array_namespace__().from_dlpack(result) if is_standard else result


def _is_of_torch(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)
