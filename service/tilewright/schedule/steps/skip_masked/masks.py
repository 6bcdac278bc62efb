"""Finds the `select` in a body that hides all of a loop from some index on."""

import math
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, Loop, NotAffineError, loop_index
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import (
    defining_op,
    enclosing_function,
    is_defined_inside,
    operations,
    owner_op,
    predicate_of,
)
from tilewright.ir.maps import read_map
from tilewright.ir.structured import Structured, index_dimension, structured
from tilewright.ir.types import element_type

# Indices this small compare alike as `index`, `i32` and `i64`, and their sums do not wrap.
SMALL = 1 << 24


@dataclass(frozen=True)
class Mask:
    select: ir.Operation
    loop: int
    # From this index on, it gives minus infinity in all iterations of the other loops.
    first: Affine


def find_mask(view: Structured, bounds: Bounds) -> Mask | None:
    for op in (op for op in operations(view.body) if op.name == "arith.select"):
        hiding = [constant_of(value) == -math.inf for value in list(op.operands)[1:]]
        claim = _claim(op.operands[0], view, bounds) if sum(hiding) == 1 else None
        if claim is None:
            continue
        hidden = claim if hiding[0] else -claim - 1
        for loop in (n for n in reversed(view.loops) if hidden.factor(Loop(n)) == 1):
            first = loop_index(loop) - hidden
            sizes = enumerate(view.sizes(bounds))
            latest = [size - 1 if first.factor(Loop(n)) > 0 else 0 for n, size in sizes]
            return Mask(op, loop, first.at(latest))
    return None


def constant_of(value: ir.Value) -> float | None:
    """Also of a body's argument whose operand has one value throughout."""
    op = owner_op(value)
    if defining_op(value) is None:
        view, number = structured(op), ir.BlockArgument(value).arg_number
        source = root(view.inputs[number]) if view and number < len(view.inputs) else None
        return constant_of(source) if source and element_type(source.type) == value.type else None
    if op.name in ("arith.extf", "arith.truncf"):
        wide = constant_of(op.operands[0])
        # Only these keep their meaning here whatever the rounding.
        is_safe = wide is not None and (
            not math.isfinite(wide) or wide == 0 or 2**-14 <= abs(wide) <= 2**15
        )
        return wide if is_safe else None
    attribute = op.attributes["value"] if op.name == "arith.constant" else _global_value(op)
    if isinstance(attribute, ir.DenseElementsAttr) and attribute.is_splat:
        attribute = attribute.get_splat_value()
    is_number = isinstance(attribute, ir.FloatAttr | ir.IntegerAttr | ir.BoolAttr)
    return attribute.value if is_number else None  # type: ignore[union-attr]


def _global_value(op: ir.Operation) -> ir.Attribute | None:
    module = enclosing_function(op).parent
    if op.name != "memref.get_global" or module is None:
        return None
    attributes = ir.SymbolTable(module)[
        ir.FlatSymbolRefAttr(op.attributes["name"]).value
    ].attributes
    is_known = "constant" in attributes and "initial_value" in attributes
    return attributes["initial_value"] if is_known else None


def _claim(condition: ir.Value, view: Structured, bounds: Bounds) -> Affine | None:
    """What is at least 0 just if the condition holds."""
    op = defining_op(condition)
    if op and op.name in ("arith.select", "arith.andi"):
        # As `tril` of a tensor of ones has it.
        truths = [None if (it := constant_of(value)) is None else bool(it) for value in op.operands]
        is_same = truths[1:] == ([True, False] if op.name == "arith.select" else [True])
        return _claim(op.operands[0], view, bounds) if is_same else None
    if op is None or op.name != "arith.cmpi":
        return None
    try:
        left, right = (_index(value, view, bounds) for value in op.operands)
    except NotAffineError:
        return None
    claims = {"slt": left < right, "sle": left <= right, "sgt": left > right, "sge": left >= right}
    predicate = build.COMPARISONS[predicate_of(op)]
    if all(_is_never_negative(side, view, bounds) for side in (left, right)):
        predicate = predicate.replace("u", "s")
    claim = claims.get(predicate)
    return None if claim is None else claim.expression


def _is_never_negative(index: Affine, view: Structured, bounds: Bounds) -> bool:
    sizes = enumerate(view.sizes(bounds))
    least = index.at([size - 1 if index.factor(Loop(n)) < 0 else 0 for n, size in sizes])
    return bounds.proves(least >= 0)


def _index(value: ir.Value, view: Structured, bounds: Bounds) -> Affine:
    is_wide = isinstance(value.type, ir.IndexType) or str(value.type) in ("i32", "i64")
    found = _definition(value, view, bounds) if is_wide else None
    if found is None or not found.is_linear:
        raise NotAffineError
    sizes = view.sizes(bounds)
    parts = [found.at([0] * len(sizes))]
    parts += [sizes[n] * found.factor(Loop(n)) for n in found.loops]
    is_narrow = str(value.type) == "i32"
    ends = (end for part in parts for end in bounds.range(part))
    if not bounds.never_wraps(*parts) or (
        is_narrow and any(it is None or abs(it) > SMALL for it in ends)
    ):
        raise NotAffineError
    return found


def _definition(value: ir.Value, view: Structured, bounds: Bounds) -> Affine | None:
    op = defining_op(value)
    if isinstance(number := constant_of(value), int):
        return Affine.of(number)
    if isinstance(value.type, ir.IndexType) and not is_defined_inside(value, view.op):
        return bounds.of(value)
    if op is None or op.name == "linalg.index":
        return None if op is None else loop_index(index_dimension(op))
    if op.name not in (
        "arith.index_cast",
        "arith.extsi",
        "arith.addi",
        "arith.subi",
        "affine.apply",
    ):
        return None
    terms = [_index(operand, view, bounds) for operand in op.operands]
    if op.name == "affine.apply":
        return read_map(op.attributes["map"], terms)[0]
    return terms[0] - terms[1] if op.name == "arith.subi" else sum(terms, Affine.of(0))
