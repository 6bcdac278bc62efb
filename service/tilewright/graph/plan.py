"""A program as calls of kernels."""

import math
from dataclasses import dataclass, field
from typing import Literal

from iree.compiler import ir

from tilewright.ir.tags import Origin
from tilewright.ir.types import element_bytes, shape_of

Position = tuple[int | None, int | None]
# On an op that halves the bytes of a weight.
NARROWS = "tilewright.narrows"


@dataclass(eq=False)
class Tensor:
    """Memory that calls pass to each other, each in a shape of its own. Or a scalar argument."""

    kind: Literal["argument", "constant", "computed"]
    type: ir.Type
    # Whether it is the same in every run.
    is_fixed: bool = False
    # The attribute that holds or names a constant's elements.
    constant: ir.Attribute | None = None

    @property
    def shape(self) -> list[int]:
        return [size or 0 for size in shape_of(self.type)]

    @property
    def byte_count(self) -> int:
        return math.prod(self.shape) * element_bytes(self.type)


@dataclass(eq=False)
class KernelSource:
    """A function on tensors. Arguments that never change are marked `tilewright.constant`."""

    name: str
    text: str
    # The line in `text` of each op, in the order of a walk.
    lines: list[int | None]


@dataclass(frozen=True, eq=False)
class Call:
    kernel: KernelSource
    inputs: list[Tensor]
    outputs: list[Tensor]
    # For each of the kernel's ops: the place in the program of the op that it stands for here.
    positions: list[Position]
    # The program's lines whose work it does.
    lines: list[int]
    # Whether it works on weights alone, and so runs once.
    is_fixed: bool
    # In the program: the kernel's last op, and the value of each input.
    last: ir.Operation
    values: list[ir.Value]
    # For each of the kernel's ops: its names in the program, if it is one that has any.
    origins: list[Origin | None]

    @property
    def narrows(self) -> bool:
        return NARROWS in self.last.attributes

    def position_of(self, line: int | None) -> Position:
        """From a line of the kernel's text to the program's."""
        pairs = zip(self.kernel.lines, self.positions, strict=True)
        return next((place for own, place in pairs if own == line), (None, None))


@dataclass(frozen=True)
class Plan:
    # The simplified program, whose context the tensors' types belong to.
    module: ir.Module
    function: ir.Operation
    arguments: list[Tensor]
    results: list[Tensor]
    calls: list[Call] = field(default_factory=list)

    @property
    def kernels(self) -> list[KernelSource]:
        """Each once, in the order of their first calls."""
        return list(dict.fromkeys(call.kernel for call in self.calls))

    @property
    def spared_bytes(self) -> int:
        """Of the program's weights as they are written, those that no run reads."""
        return sum(call.outputs[0].byte_count for call in self.calls if call.narrows)
