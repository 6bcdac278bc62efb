"""What `torch.export` makes, and its `.pt2` files."""

import functools
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import torch
from numpy.typing import NDArray
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument

from tilewright.errors import InputError
from tilewright.frontends.importing import Imported, SourceError, is_weight, memoized, signless
from tilewright.frontends.torch import sizes
from tilewright.frontends.torch.signature import state_of, user_inputs
from tilewright.frontends.weights import DTYPES


def convert(source: ExportedProgram | Path, params: Mapping[str, object]) -> Imported:
    program = _loaded(source) if isinstance(source, Path) else source
    bound, used = sizes.bind(program, params)
    arrays = {name: _array(name, tensor) for name, tensor in state_of(program).values()}
    small = {name: it for name, it in arrays.items() if not is_weight(it.dtype, it.size)}

    def make() -> str:
        from tilewright.frontends.torch.importing import to_linalg  # Deferred: it loads slowly.

        return to_linalg(program, small, bound)

    text = memoized(
        [*_causes(program), str(bound).encode(), *(array.tobytes() for array in small.values())],
        make,
    )
    weights = {name: signless(array) for name, array in arrays.items() if name not in small}
    return Imported(text, weights, used, functools.partial(_evaluate, program))


def _loaded(path: Path) -> ExportedProgram:
    logger = logging.getLogger("torch.export")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with path.open("rb") as stream:
            return torch.export.load(stream)
    except Exception as error:  # A damaged archive can raise anything.
        cause = str(error).partition("\n")[0]
        hint = "it may be cut short; write it with `torch.export.save`, in this release of PyTorch"
        raise InputError.at("ir", f"PyTorch cannot load this archive: {cause}\n{hint}") from None
    finally:
        logger.disabled = was_disabled


def _array(name: str, tensor: torch.Tensor) -> NDArray[Any]:
    """It shares the tensor's memory."""
    try:
        if dtype := getattr(ml_dtypes, str(tensor.dtype).removeprefix("torch."), None):
            bits = tensor.detach().view(getattr(torch, f"int{8 * tensor.itemsize}"))
            return np.asarray(_array(name, bits).view(dtype))
        if (array := tensor.numpy(force=True)).dtype in DTYPES.values():
            return np.asarray(array)
    except (TypeError, RuntimeError):
        pass
    kind = f"{tensor.dtype}, {tensor.layout}, on {tensor.device}"
    raise InputError.at("ir", f"`{name}` is no dense tensor of a known type with data: {kind}")


def _causes(program: ExportedProgram) -> Iterator[bytes]:
    """All that the import depends on, but for the data of small tensors."""
    yield f"{torch.__version__} {program.range_constraints} {program.graph_signature}".encode()
    for module in program.graph_module.modules():
        yield module.code.encode()
        for node in module.graph.nodes:
            yield f"{node.meta.get('val')} {node.meta.get('nn_module_stack')}".encode()


def _evaluate(program: ExportedProgram, arguments: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """With PyTorch's own kernels, on the graph as it was exported."""
    given = dict(zip(user_inputs(program), map(_tensor, arguments), strict=True))
    given |= {placeholder: tensor for placeholder, (_, tensor) in state_of(program).items()}
    placeholders = [spec.arg for spec in program.graph_signature.input_specs]
    values = [
        it.value if isinstance(it, ConstantArgument) else given[it.name] for it in placeholders
    ]
    try:
        with torch.no_grad():
            results = program.graph_module(*values)
    except (RuntimeError, IndexError, AssertionError) as error:
        raise SourceError(str(error).partition("\n")[0]) from None
    return [_array("a result", result) for result in results if isinstance(result, torch.Tensor)]


def _tensor(array: NDArray[Any]) -> torch.Tensor:
    if hasattr(ml_dtypes, array.dtype.name):
        return torch.tensor(array.view(f"i{array.itemsize}")).view(getattr(torch, array.dtype.name))
    return torch.tensor(array)
