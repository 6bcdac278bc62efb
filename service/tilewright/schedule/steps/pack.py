"""The `pack` step: a matrix product on copies of its operands that are stored tile by tile."""

import math
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.affine import Affine, projection
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import sum_of_products
from tilewright.ir.edit import before, replace
from tilewright.ir.ops.packing import Tiling, copy_packed, copy_unpacked
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.storage import Scratch, sizes_of, written
from tilewright.ir.structured import (
    Structured,
    body_of,
    make_generic,
    make_named,
    require_structured,
)
from tilewright.ir.tags import retag
from tilewright.ir.types import element_bytes, element_type, shape_of
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.sizes import require_room
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import Pack

# For each operand, which of m, n and k its tiles' rows and columns are.
AXES = ((0, 2), (1, 2), (0, 1))
# The casts that `linalg.mmt4d` applies by itself.
SIGNED_CASTS = frozenset(f"arith.{name}" for name in ("extsi", "extf", "sitofp", "truncf"))


@dataclass(frozen=True)
class Layout:
    tiling: Tiling
    tiles: list[int]


def pack(op: ir.Operation, step: Pack, context: StepContext) -> list[ir.Operation]:
    view = require_structured(op)
    layouts = _layouts(view, step.tiles)
    marks_in = _markers("copy_in_mark", step.copy_in_mark, 3)
    (mark_out,) = _markers("copy_out_mark", step.copy_out_mark, 1)
    require_independent(view, Bounds())
    assert_sizes_agree(op)
    scratch = Scratch(view.on_tensors)
    with before(op):
        packed = []
        for operand, layout, marker in zip(view.operands, layouts, marks_in, strict=True):
            sizes = layout.tiling.packed_sizes(sizes_of(operand), layout.tiles)
            target = scratch.new(sizes, element_type(operand.type))
            copy = copy_packed(operand, target, layout.tiling, None, scratch)
            retag(copy, marker=marker)
            packed.append(written(copy))
        product = _multiply(view, packed, context)
        copy, result = copy_unpacked(written(product), view.outputs[0], layouts[2].tiling, scratch)
        retag(copy, marker=mark_out)
        scratch.release()
    replace(op, [result] if view.on_tensors else [])
    return [product]


def _markers(key: str, markers: str | list[str] | None, count: int) -> list[str | None]:
    if not isinstance(markers, list):
        return [markers] * count
    if len(markers) not in (1, count):
        hint = "give one" + (f", or {count}: one for each operand" if count > 1 else "")
        raise Refusal(f"`{key}` lists {len(markers)} markers", hint)
    return [*markers] * (count // len(markers))


def _layouts(view: Structured, tiles: list[int]) -> list[Layout]:
    batch, loops = _roles(view)
    layouts = []
    for operand, results, axes in zip(view.operands, view.maps, AXES, strict=True):
        dimension_of = {result.loop: d for d, result in enumerate(results)}
        inner = [dimension_of[loops[axis]] for axis in axes]
        outer = [dimension_of[loop] for loop in batch] + inner
        layouts.append(Layout(Tiling(outer, inner), [tiles[axis] for axis in axes]))
        _check_size(operand, layouts[-1])
    return layouts


def _roles(view: Structured) -> tuple[list[int], list[int]]:
    """The batch loop, if there is one, and the loops m, n and k."""
    if not sum_of_products(view):
        raise Refusal(
            "it is no sum of products, so zeros cannot pad its tiles",
            "match a matmul; `promote` with `inner_tiles` packs the operands of any op",
        )
    if len(view.operands) > 3:
        raise Refusal("it has more than two inputs", "put `pack` before `promote`, or use only one")
    left, right, result = ([index.loop for index in results] for results in view.maps)
    uses = [(left.count(n), right.count(n), result.count(n)) for n in view.loops]
    roles = [(1, 0, 1), (0, 1, 1), (1, 1, 0)]
    batch = [loop for loop in view.loops if uses[loop] == (1, 1, 1)]
    is_plain = None not in left + right + result and not view.index_ops()
    if not is_plain or len(batch) > 1 or sorted(uses) != sorted(roles + [(1, 1, 1)] * len(batch)):
        raise Refusal(
            "its loops are not m, n and k, with at most one batch loop",
            "match a matmul; `promote` with `inner_tiles` packs the operands of any op",
        )
    return batch, [uses.index(role) for role in roles]


def _check_size(operand: ir.Value, layout: Layout) -> None:
    least = [Affine.of(size or 1) for size in shape_of(operand.type)]
    sizes = layout.tiling.packed_sizes(least, layout.tiles)
    needed = math.prod(size.offset for size in sizes) * element_bytes(operand.type)
    require_room("a packed operand would take", needed, "use smaller tiles")


def _multiply(view: Structured, packed: list[ir.Value], context: StepContext) -> ir.Operation:
    batch = view.loop_count - 3
    name = "linalg.batch_mmt4d" if batch else "linalg.mmt4d"
    if has_named_body(view):
        return make_named(name, packed[:2], packed[2:])
    context.remark(f"{name} has no such casts, so a linalg.generic with its loops stands for it")
    maps = [
        projection([*range(batch), *(batch + tile + axis for tile in (0, 3) for axis in axes)])
        for axes in AXES
    ]
    reductions = [batch + 2, batch + 5]
    product = make_generic(packed[:2], packed[2:], maps, batch + 6, reductions, body_of(view))
    retag(product, written_name=name)
    return product


def has_named_body(view: Structured) -> bool:
    """Whether it sums products, with no casts but those that a named op applies by itself."""
    found = sum_of_products(view)
    return bool(found and all(len(it) <= 1 and set(it) <= SIGNED_CASTS for it in found.cast_names))
