"""What a matmul or a convolution looks like, told from its maps."""

import math
from collections.abc import Iterable

from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.analysis.strides import stride_along
from tilewright.ir.body import contraction, sum_of_products
from tilewright.ir.constant_buffers import is_constant_buffer
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes, element_type
from tilewright.schedule.steps.vectorize.contract import BYTES_PER_DOT
from tilewright.targets import Target

# What a size that is only known at run time is planned as.
ASSUMED_SIZE = 1024
SHORTS_PER_DOT = 2
FEWEST_USES_TO_WIDEN = 16


class Shape:
    def __init__(self, view: Structured, target: Target) -> None:
        self.view = view
        self.target = target
        self.bound = view.most_sizes(Bounds())
        self.sizes = [max(ASSUMED_SIZE if size is None else size, 1) for size in self.bound]
        self.depth = self.count(view.carried_loops)
        # Narrower types are computed in 32 bits.
        self.lanes = target.vector_bytes // max(element_bytes(view.outputs[0].type), 4)
        self.dot_loop = self._dot_loop()
        self.widens = self.dot_loop is not None and self._is_worth_widening()
        # The products along it that go into one lane.
        self.dot_size = SHORTS_PER_DOT if self.widens or self.width(0) == 2 else BYTES_PER_DOT

    @property
    def is_matmul(self) -> bool:
        return self.view.has_plain_indices

    @property
    def extensions(self) -> set[str]:
        """The casts that the inputs go through."""
        found = contraction(self.view)
        return {cast.name for casts in found.casts for cast in casts} if found else set()

    @property
    def can_flip_sign(self) -> bool:
        is_signed = self.extensions == {"arith.extsi"} and self.width(0) == 1
        return self.target.has_vnni and is_signed and self.is_matmul

    def count(self, loops: Iterable[int]) -> int:
        return math.prod(self.sizes[loop] for loop in loops)

    def elements(self, operand: int) -> int:
        return self.count(self.view.loops_of(operand))

    def width(self, operand: int) -> int:
        return element_bytes(self.view.operands[operand].type)

    def is_constant(self, operand: int) -> bool:
        return is_constant_buffer(self.view.operands[operand])

    def is_contiguous(self, operand: int, loop: int) -> bool:
        return stride_along(self.view, operand, loop) == 1

    def is_read_by_lanes(self, operand: int) -> bool:
        """Whether a register of it is loaded once, and each lane is a factor for one step."""
        view, last = self.view, self.view.carried_loops[-1]
        return (
            self.target.multiplies_by_lane
            and self.is_matmul
            and str(element_type(view.operands[operand].type)) in ("f32", "f64")
            and self.is_contiguous(operand, last)
            and self.sizes[last] >= self.lanes
        )

    def dimension(self, operand: int, loop: int) -> int | None:
        """The operand's one dimension that this loop alone indexes."""
        results = self.view.maps[operand]
        found = [d for d, result in enumerate(results) if loop in result.loops]
        return found[0] if len(found) == 1 and results[found[0]].loop == loop else None

    def _is_worth_widening(self) -> bool:
        """Whether bytes are better made i16 once, than each time that they are loaded."""
        found, uses = contraction(self.view), math.prod(self.sizes)
        return (
            self.target.has_pair_dot
            and not self.target.has_byte_dot
            and self.width(0) == 1
            and found is not None
            and [len(casts) for casts in found.casts] == [1, 1]
            and all(uses >= FEWEST_USES_TO_WIDEN * self.elements(number) for number in (0, 1))
        )

    def _dot_loop(self) -> int | None:
        """The reduction loop that feeds dot-product instructions, if the op has any."""
        view = self.view
        types = [str(element_type(value.type)) for value in (*view.inputs[:2], *view.outputs)]
        has_pairs = self.target.has_pair_dot and self.extensions == {"arith.extsi"}
        is_narrow = types == ["i8", "i8", "i32"] or (has_pairs and types == ["i16", "i16", "i32"])
        if not sum_of_products(view) or not is_narrow:
            return None
        plain = [
            loop
            for loop in view.carried_loops
            if None not in (self.dimension(0, loop), self.dimension(1, loop))
        ]
        return plain[-1] if plain and self.sizes[plain[-1]] >= BYTES_PER_DOT else None
