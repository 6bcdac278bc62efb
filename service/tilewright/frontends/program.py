"""What every front end makes: a module, and the weights that it names."""

import functools
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from iree.compiler import ir
from numpy.typing import NDArray

from tilewright.errors import InputError
from tilewright.frontends.sources import with_sources
from tilewright.ir.constants import Weights
from tilewright.ir.context import clone_module
from tilewright.ir.edit import functions

# On an argument or a result of a function: what the model calls it.
NAME_ATTRIBUTE = "tilewright.name"

SourceCheck = Callable[[Sequence[NDArray[Any]]], list[NDArray[Any]]]


@dataclass(frozen=True)
class Unexpanded:
    module: ir.Module
    weights: Weights


@dataclass(frozen=True)
class Program:
    module: ir.Module
    remarks: list[str]
    used_params: set[str]
    without_encodings: ir.Module | None
    # Exactly those that the module names, each C-contiguous and of its constant's type.
    weights: Weights
    # By an op's line in the text: the ONNX node or PyTorch module that it came from.
    sources: Mapping[int, str]
    # Empty unless the program names them.
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]
    # All that decides the module: its text, the op definitions and the parameters' values.
    texts: tuple[str, ...]
    # For an imported model: its outputs for these inputs, as its own framework computes them.
    source_check: SourceCheck | None = None
    # For an imported model: the names of its inputs' sizes that have no value.
    open_sizes: tuple[str, ...] = ()
    # The module before it was put in plain ops and types, if it had others.
    unexpanded: Unexpanded | None = None
    # The transform script in its text, with every op at its place there.
    script: str = ""

    def with_sources(self, error: InputError) -> InputError:
        """The same faults, each with the node or module that its op came from."""
        return with_sources(error, self.sources, has_lines=self.source_check is None)

    def as_written(self) -> ir.Module:
        """A copy of what the program means, to verify against. Take it before `module` changes."""
        return clone_module(self.without_encodings or self.module)

    @functools.cached_property
    def digest(self) -> str:
        """Equal for programs that were read from the same texts and the same data."""
        digest = hashlib.sha256(json.dumps([self.texts, sorted(self.weights)]).encode())
        for name in sorted(self.weights):
            digest.update(self.weights[name].reshape(-1).view(np.uint8).data)
        return digest.hexdigest()


def names_of(module: ir.Module, attribute: str) -> tuple[str, ...]:
    """From `arg_attrs` or `res_attrs` of the function that names them all. Empty without one."""
    for function in functions(module):
        if attribute in function.attributes:
            each = [ir.DictAttr(entry) for entry in ir.ArrayAttr(function.attributes[attribute])]
            names = [entry[NAME_ATTRIBUTE] for entry in each if NAME_ATTRIBUTE in entry]
            if len(names) == len(each) and all(isinstance(name, ir.StringAttr) for name in names):
                return tuple(ir.StringAttr(name).value for name in names)
    return ()
