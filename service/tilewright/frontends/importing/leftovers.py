"""Rewrites what the passes leave in a dialect of their own, and their needless assertions."""

import functools
from collections.abc import Callable

from iree.compiler import ir

from tilewright.frontends.expansion import moving, scalars, sorting
from tilewright.frontends.expansion.scalars import Values, apply, compare, extract, resize, select
from tilewright.frontends.importing import half_sums, tosa_scaling
from tilewright.ir import build, storage
from tilewright.ir.body import COMBINING_KINDS
from tilewright.ir.edit import (
    applied,
    before,
    body,
    defining_op,
    erase,
    integers,
    operations,
    predicate_of,
    replace,
    users,
    walk,
)
from tilewright.ir.storage import sizes_of
from tilewright.ir.structured import make_generic, require_structured
from tilewright.ir.types import element_type, is_float, shape_of

# The passes stop at the reciprocal of zero or of NaN, where ONNX and PyTorch give a value.
RECIPROCAL_CHECK = '"unimplemented: tensor with zero element"'


def expand(module: ir.Module) -> None:
    with module.context:
        # Inner ops first, since an op takes those with it.
        for op in reversed([op for op in walk(module.operation) if op.name in EXPANSIONS]):
            with before(op):
                EXPANSIONS[op.name](op)
    half_sums.widen(module)


def _assertion(op: ir.Operation) -> None:
    if str(op.attributes["msg"]) == RECIPROCAL_CHECK:
        comparison = defining_op(op.operands[0])
        erase(op)
        if comparison is not None and not users(comparison.result):
            erase(comparison)


def _extreme(op: ir.Operation) -> None:
    """The passes find each maximum together with its place, which only a loop in order can do."""
    if len(op.results) != 2 or users(op.results[1]):
        return
    view = require_structured(op)
    if (found := defining_op(view.yielded[0])) is None or found.name not in COMBINING_KINDS:
        return
    if set(found.operands) == set(view.arguments[:2]) and len(view.inputs) == 1:
        plain = make_generic(
            view.inputs,
            view.outputs[:1],
            view.maps[:2],
            view.loop_count,
            view.reduction_loops,
            lambda both: [apply(found.name, *both)],
        )
        replace(op, [plain.result, view.outputs[1]])


def _scan(op: ir.Operation) -> None:
    if ir.BoolAttr(op.attributes["inclusive"]).value and not users(op.results[1]):
        values = moving.scan(op.operands[0], _dimension(op), functools.partial(_apply, op))
        _replace(op, [values, op.operands[2]])


def _scatter(op: ir.Operation) -> None:
    """StableHLO leaves out an update that does not fit. For the others that is a fault."""
    updates, indices, original = op.operands
    rank, dimensions = len(shape_of(original.type)), integers(op, "dimension_map")
    sizes = shape_of(indices.type)
    is_pytorchs = op.name.startswith("tm_tensor")
    has_columns = is_pytorchs or len(dimensions) > 1
    # The column of a single index is optional: the slices then lack one more dimension.
    has_columns = has_columns or (len(sizes) > 1 and sizes[-1] == 1)
    depth = len(sizes) - has_columns

    def start_of(point: Values) -> Values:
        start = [build.index(0)] * rank
        for column, dimension in enumerate(dimensions):
            number = extract(indices, [*point, *[build.index(column)] * has_columns])
            start[dimension] = place = resize(number, ir.IndexType.get())
            if is_pytorchs:  # There, a negative index counts from the end.
                counted = apply("addi", place, build.index(sizes_of(original)[dimension]))
                start[dimension] = select(compare("slt", place, 0), counted, place)
        return start

    window = range(rank - (len(shape_of(updates.type)) - depth), rank)
    combine, drops = functools.partial(_apply, op), not is_pytorchs
    _replace(
        op, [moving.scatter(updates, original, window, start_of, combine, drops_outside=drops)]
    )


def _sort(op: ir.Operation) -> None:
    def order(left: Values, right: Values) -> ir.Value:
        return _apply(op, *(value for pair in zip(left, right, strict=True) for value in pair))

    _replace(op, sorting.sort(list(op.operands), _dimension(op), order)[:-1])


def _torch_sort(op: ir.Operation) -> None:
    """Its own comparison gives NaN no place."""
    comparison = operations(body(op))[0]
    names = build.FLOAT_COMPARISONS if is_float(op.operands[0].type) else build.COMPARISONS
    predicate = names[predicate_of(comparison)]
    if len(operations(body(op))) != 2:
        return
    order = sorting.by_first(descending="g" in predicate, signed=predicate[0] != "u")
    _replace(op, sorting.sort(list(op.operands), _dimension(op), order)[:-1])


def _largest(op: ir.Operation) -> None:
    *inputs, values, places = op.operands
    both = sorting.sort(inputs, _dimension(op), sorting.by_first(descending=True))
    sizes, element = sizes_of(values), element_type(places.type)
    first, numbers = (storage.part(tensor, [0] * len(sizes), sizes) for tensor in both[:2])
    _replace(op, [first, scalars.elementwise([numbers], element, lambda it: resize(it, element))])


def _butterflies(op: ir.Operation) -> None:
    """One stage of a Fourier transform along the last dimension."""
    if len(op.operands) != 5:
        return
    stage, *twiddles, real, imaginary = op.operands

    def element(at: Values) -> Values:
        half = apply("shli", 1, apply("subi", stage, 1))
        low = apply("andi", at[-1], apply("xori", half, -1))
        (a, b), (c, d) = (
            [extract(part, [*at[:-1], index]) for part in (real, imaginary)]
            for index in (low, apply("ori", low, half))
        )
        cosine, sine = (
            extract(it, [apply("andi", low, apply("subi", half, 1))]) for it in twiddles
        )
        x = apply("subf", apply("mulf", cosine, c), apply("mulf", sine, d))
        y = apply("addf", apply("mulf", cosine, d), apply("mulf", sine, c))
        is_low = compare("eq", at[-1], low)
        pairs = (a, x), (b, y)
        return [select(is_low, apply("addf", *pair), apply("subf", *pair)) for pair in pairs]

    _replace(op, scalars.generated(sizes_of(real), [element_type(real.type)] * 2, element))


def _dimension(op: ir.Operation) -> int:
    return ir.IntegerAttr(op.attributes["dimension"]).value


def _replace(op: ir.Operation, values: Values) -> None:
    replace(op, list(map(storage.cast, values, op.results.types)))


EXPANSIONS: dict[str, Callable[[ir.Operation], None]] = {
    "cf.assert": _assertion,
    "iree_linalg_ext.fft": _butterflies,
    "iree_linalg_ext.scan": _scan,
    "iree_linalg_ext.scatter": _scatter,
    "iree_linalg_ext.sort": _sort,
    "iree_linalg_ext.topk": _largest,
    "linalg.generic": _extreme,
    "tm_tensor.scan": _scan,
    "tm_tensor.scatter": _scatter,
    "tm_tensor.sort": _torch_sort,
    "tosa.apply_scale": tosa_scaling.apply_scale,
    "util.optimization_barrier": lambda op: replace(op, list(op.operands)),
}


def _apply(op: ir.Operation, *operands: ir.Value) -> ir.Value:
    return applied(body(op), *operands)[0]
