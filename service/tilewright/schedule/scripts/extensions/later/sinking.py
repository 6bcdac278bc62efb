"""The pattern `linalg.extract_slice_sinking`."""

from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.edit import after, before, made_by, owner_op, walk
from tilewright.ir.structured import Structured, require_structured
from tilewright.ir.tags import describe
from tilewright.ir.traits import DIVISIONS, LOOKUPS
from tilewright.ir.types import element_type, shape_of
from tilewright.ir.views import slice_of
from tilewright.schedule.scripts.extensions.call import Call


def sink_slices(root: ir.Operation, call: Call) -> ir.Operation:
    """A generic on a slice runs on all of the slice's source, and its result is sliced."""
    for op in [op for op in walk(root)[1:] if op.name == "linalg.generic"]:
        view = require_structured(op)
        for number, value in enumerate(view.inputs):
            part = made_by(value, "tensor.extract_slice")
            if part is None or part.block != op.block:
                continue
            if (margins := _margins(view, number, part)) is not None:
                _widen(view, number, margins)
                break
            call.remarks.append(f"it leaves the slice before {describe(op)}")
    return root


def _margins(
    view: Structured, operand: int, part: ir.Operation
) -> dict[int, tuple[int, int]] | None:
    """What the slice cuts off before and after, by loop. None if the op cannot go over that too."""
    taken, names = slice_of(part), {op.name for op in walk(view.op)}
    shapes = [shape_of(value.type) for value in (taken.source, *view.operands)]
    if len(view.outputs) != 1 or names & {*DIVISIONS, *LOOKUPS, "linalg.index"}:
        return None
    if not taken.keeps_rank or set(taken.strides) - {1} or any(None in it for it in shapes):
        return None
    windows = {n for it in view.maps for index in it if index.loop is None for n in index.loops}
    loops = [index.loop for index in view.maps[operand]]
    margins = {}
    dimensions = zip(loops, taken.offsets, shapes[1 + operand], shapes[0], strict=True)
    for loop, start, size, whole in dimensions:
        if size == whole:
            continue
        is_free = loop in view.parallel_loops and loop not in windows and loops.count(loop) == 1
        if loop is None or not is_free or not isinstance(start, int):
            return None
        margins[loop] = (start, (whole or 0) - (size or 0) - start)
    return margins


def _widen(view: Structured, sliced: int, margins: dict[int, tuple[int, int]]) -> None:
    """In place, so that the script's handles to the op stay good."""
    op, sizes = view.op, storage.sizes_of(view.outputs[0])
    around = [
        [(0, 0) if index.loop is None else margins.get(index.loop, (0, 0)) for index in results]
        for results in view.maps
    ]
    with before(op):
        for number, value in enumerate(view.operands):
            if number == sliced:
                op.operands[number] = owner_op(value).operands[0]
            elif around[number]:
                zero = build.constant(0, element_type(value.type))
                op.operands[number] = storage.pad(value, around[number], zero)
    op.result.set_type(op.operands[len(view.inputs)].type)
    with after(op):
        part = storage.part(op.result, [start for start, _ in around[-1]], sizes)
    op.result.replace_all_uses_except(part, owner_op(part))
