"""Checks what `promote` is asked for, and works it out for each operand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.affine import Affine, has_own_loops
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_bytes, element_type, is_memref, shape_of
from tilewright.schedule.steps.promote.layout import Layout
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.sizes import require_room
from tilewright.strategy.steps import Promote

# Past this, a tile's bound says little about its size, and the buffer is made to measure.
LARGEST_FIXED_BUFFER = 64 << 20
LARGEST_STACK_BUFFER = 1 << 20


@dataclass(frozen=True)
class Promoted:
    number: int
    source: ir.Value
    layout: Layout
    is_output: bool
    is_copied_in: bool
    full_tile: bool
    copy_in_mark: str | None
    copy_out_mark: str | None
    # The op that makes i16 of its bytes, if they are stored so.
    extension: str | None = None

    @property
    def scalar(self) -> ir.Type:
        """Of the buffer."""
        if self.extension:
            return ir.IntegerType.get_signless(16)
        return element_type(self.source.type)


def plan_operands(view: Structured, step: Promote, bounds: Bounds) -> list[Promoted]:
    numbers = _numbers(view, step)
    require_independent(view, bounds)
    for key in ("inner_tiles", "outer_order", "inner_order"):
        _check_by_operand(view, key, getattr(step, key), numbers)
    outputs = [number for number in numbers if number >= len(view.inputs)]
    full = _each("full_tile", step.full_tile, numbers)
    marks_in = _each("copy_in_mark", step.copy_in_mark, numbers)
    marked_out = isinstance(step.copy_out_mark, list) and len(step.copy_out_mark) == len(outputs)
    marks_out = _each("copy_out_mark", step.copy_out_mark, outputs if marked_out else numbers)
    return [
        Promoted(
            number,
            view.operands[number],
            _layout(view.operands[number], number, step, bounds),
            is_output=number in outputs,
            is_copied_in=number not in outputs or not is_overwritten(view, number, bounds),
            full_tile=full[number],
            copy_in_mark=marks_in[number],
            copy_out_mark=marks_out.get(number),
        )
        for number in numbers
    ]


def _numbers(view: Structured, step: Promote) -> list[int]:
    buffers = [number for number, value in enumerate(view.operands) if is_memref(value)]
    for number in step.operands or ():
        if number not in buffers:
            fault = "is a scalar" if number < len(view.operands) else "does not exist"
            raise Refusal(
                f"operand {number} {fault}, so there is nothing to promote",
                f"choose from {buffers}; operands count inputs, then outputs, from 0",
            )
    return step.operands or buffers


def _check_by_operand(
    view: Structured, key: str, given: dict[int, list[int]], numbers: list[int]
) -> None:
    for number, values in given.items():
        if number not in numbers:
            raise Refusal(
                f"`{key}` names operand {number}, which is not promoted",
                f"choose from {numbers}, or add it to `operands`",
            )
        if len(values) != (rank := len(shape_of(view.operands[number].type))):
            raise Refusal(
                f"`{key}` has {len(values)} numbers for operand {number}, whose rank is {rank}",
                "give one for each dimension",
            )


def _each(key: str, value: object, numbers: Sequence[int]) -> dict[int, Any]:
    if not isinstance(value, list):
        return dict.fromkeys(numbers, value)
    if len(value) != len(numbers):
        raise Refusal(
            f"`{key}` has {len(value)} values, but {len(numbers)} operands are promoted",
            "give one value for all, or one for each promoted operand",
        )
    return dict(zip(numbers, value, strict=True))


def _layout(operand: ir.Value, number: int, step: Promote, bounds: Bounds) -> Layout:
    sizes = bounds.sizes(operand)
    dimensions = list(range(len(sizes)))
    most = [bounds.most(size) for size in sizes]
    fixed_bytes = math.prod(filter(None, most)) * element_bytes(operand.type)
    room = [
        size if bound is None or fixed_bytes > LARGEST_FIXED_BUFFER else Affine.of(max(bound, 0))
        for size, bound in zip(sizes, most, strict=True)
    ]
    panel = step.inner_tiles.get(number, [0] * len(dimensions))
    outer = [d for d in step.outer_order.get(number, dimensions) if panel[d]]
    inner = [d for d in step.inner_order.get(number, dimensions) if panel[d] != 1]
    return Layout(sizes, room, panel, outer, inner, bounds)


def is_overwritten(view: Structured, number: int, bounds: Bounds) -> bool:
    """Whether the op writes every element of an output, and reads none."""
    if view.is_read(number) or not has_own_loops(view.maps[number]):
        return False
    sizes, loops = view.sizes(bounds), view.loops_of(number)
    return all(bounds.proves(sizes[loop] > 0) for loop in view.loops if loop not in loops)


def check_buffer(item: Promoted, step: Promote) -> None:
    shape = [size.constant for size in item.layout.buffer_shape]
    size = math.prod(filter(None, shape)) * element_bytes(item.scalar)
    on_stack = step.allocation == "stack"
    if None in shape and (item.full_tile or on_stack):
        need = "`full_tile`" if item.full_tile else "the stack"
        raise Refusal(
            f"operand {item.number} has a size without a constant bound, which {need} needs",
            "tile all its loops first",
        )
    if on_stack and size > LARGEST_STACK_BUFFER:
        raise Refusal(
            f"operand {item.number} takes {size} bytes; the stack holds {LARGEST_STACK_BUFFER}",
            "use smaller tiles, or `allocation: heap`",
        )
    require_room(f"operand {item.number} takes", size, "use smaller tiles or panels")
