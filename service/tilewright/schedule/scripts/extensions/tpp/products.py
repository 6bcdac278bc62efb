"""Finds blocked products, and rewrites them as loops around a named one."""

import itertools
from collections.abc import Callable

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, Loop, loop_index
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import sum_of_products
from tilewright.ir.edit import (
    attributes_of,
    body,
    create,
    inside,
    integers,
    owner_op,
    replace,
    segments,
)
from tilewright.ir.structured import Structured, make_named, require_structured, structured
from tilewright.ir.tags import describe
from tilewright.ir.types import is_tensor
from tilewright.schedule.scripts.extensions.call import Call
from tilewright.schedule.steps.pack import has_named_body

# A named product's loops, and those that index each operand.
FORMS = {
    "linalg.matmul": ("mnk", ("mk", "kn", "mn")),
    "linalg.batch_reduce_matmul": ("bmnk", ("bmk", "bkn", "mn")),
}
# Takes the indices of the loops around it and the output so far. Gives the output.
Kernel = Callable[[list[Affine], ir.Value], ir.Value]


def _product(op: ir.Operation) -> Structured | None:
    view = structured(op)
    return view if view and len(view.inputs) == 2 and sum_of_products(view) else None


def is_plain_product(view: Structured) -> bool:
    """Whether its body is the one that MLIR gives a named product."""
    return len(view.inputs) == 2 and has_named_body(view)


def is_matmul(op: ir.Operation) -> bool:
    """Whether it has loops m, n and k."""
    if (view := _product(op)) is None:
        return False
    left, right, result = ({it.loop for it in results} - {None} for results in view.maps)
    return all([left & result - right, right & result - left, left & right - result])


def is_blocked_convolution(op: ir.Operation) -> bool:
    if (view := _product(op)) is None:
        return False
    slides = any(len(index.loops) > 1 for index in view.maps[0])
    return slides and view.loop_count == 9 and view.reduction_loops == [5, 6, 7, 8]


def to_matmul(op: ir.Operation, call: Call) -> ir.Operation:
    return _rewrite(require_structured(op), "linalg.matmul")


def to_brgemm(op: ir.Operation, call: Call) -> ir.Operation:
    """By its definition it passes over other ops, and scripts rely on that."""
    try:
        view = require_structured(op)
        if view.reduction_loops != [view.loop_count - 4, view.loop_count - 1]:
            raise Refusal("its reductions are not its last loop and the fourth from last", "")
        return _rewrite(view, "linalg.batch_reduce_matmul")
    except Refusal as refusal:
        call.remarks.append(f"it leaves {describe(op)} as it is: {refusal.reason}")
        return op


def _rewrite(view: Structured, name: str) -> ir.Operation:
    """The innermost loops become the named op."""
    outer = view.loop_count - len(FORMS[name][0])
    _check(view, name, outer)
    sizes, made = view.sizes(Bounds()), []

    def kernel(indices: list[Affine], output: ir.Value) -> ir.Value:
        operands = zip([*view.inputs, output], view.maps, strict=True)
        *factors, part = (_slice(operand, it, indices, sizes) for operand, it in operands)
        made.append(make_named(name, factors, [part]))
        if not is_tensor(output):
            return output
        return made[0].result if part == output else _put_back(made[0].result, owner_op(part))

    result = _nest(view, sizes[:outer], [], view.outputs[0], kernel)
    replace(view.op, [result] if view.on_tensors else [])
    return made[0]


def _check(view: Structured, name: str, outer: int) -> None:
    if not is_plain_product(view):
        raise Refusal(f"it does not multiply and add as `{name}` does", "match a product")
    letters, wanted = FORMS[name]
    for results, dimensions in zip(view.maps, wanted, strict=True):
        steps = [_step(index, outer) for index in results if max(index.loops, default=-1) >= outer]
        if outer < 0 or steps != [outer + letters.index(letter) for letter in dimensions]:
            form = "{2} += {0} * {1}".format(*(f"[{', '.join(it)}]" for it in wanted))
            reason = f"its last loops are not {', '.join(letters)} in {form}"
            raise Refusal(reason, "make them so with `structured.interchange`")


def _step(index: Affine, outer: int) -> int | None:
    """The inner loop along which the index grows evenly, if it follows no other one."""
    loop = max(index.loops)
    rest = index - loop_index(loop) * index.factor(Loop(loop))
    return loop if index.factor(Loop(loop)) > 0 and max(rest.loops, default=-1) < outer else None


def _nest(
    view: Structured, sizes: list[Affine], indices: list[Affine], output: ir.Value, kernel: Kernel
) -> ir.Value:
    """On memrefs, a run of parallel loops is one `scf.parallel`."""
    remaining = range(len(indices), len(sizes))
    if not remaining:
        return kernel(indices, output)
    if view.on_tensors:
        loop = build.carrying_loop(0, sizes[remaining[0]], 1, [output])
        with inside(body(loop)):
            index, carried = body(loop).arguments
            create("scf.yield", [_nest(view, sizes, [*indices, Affine.of(index)], carried, kernel)])
        return loop.result
    stops = [sizes[n] for n in itertools.takewhile(view.parallel_loops.__contains__, remaining)]
    if stops:
        loop = build.parallel_loop(stops, [1] * len(stops))
    else:
        loop = build.for_loop(0, sizes[remaining[0]], 1)
    with inside(body(loop)):
        return _nest(view, sizes, [*indices, *map(Affine.of, body(loop).arguments)], output, kernel)


def _slice(
    whole: ir.Value, results: tuple[Affine, ...], indices: list[Affine], sizes: list[Affine]
) -> ir.Value:
    """What the inner loops go through. It lacks the dimensions that they do not."""
    inner = [max(index.loops, default=-1) for index in results]
    kept = [d for d, loop in enumerate(inner) if loop >= len(indices)]
    if len(kept) == len(results) and all(index.loop is not None for index in results):
        return whole
    offsets = [index.at([*indices, *[0] * len(sizes)]) for index in results]
    extents = [sizes[loop] if d in kept else Affine.of(1) for d, loop in enumerate(inner)]
    strides = [results[d].factor(Loop(loop)) if d in kept else 1 for d, loop in enumerate(inner)]
    if not is_tensor(whole):
        dropped = [d for d in range(len(results)) if d not in kept]
        return build.subview(whole, offsets, extents, strides, dropped)
    part = storage.part(whole, offsets, extents, kept)
    owner_op(part).attributes["static_strides"] = build.static_array(strides)
    return part


def _put_back(tile: ir.Value, taking: ir.Operation) -> ir.Value:
    counts = segments(1, *integers(taking, "operandSegmentSizes"))
    attributes = attributes_of(taking) | {"operandSegmentSizes": counts}
    operands = [tile, *taking.operands]
    return create("tensor.insert_slice", operands, [operands[1].type], 0, **attributes).result
