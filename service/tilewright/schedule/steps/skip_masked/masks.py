"""Finds the `select` in a body that hides all of a loop from some index on."""

import math
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, Loop, NotAffineError, loop_index
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import defining_op, is_defined_inside, operations
from tilewright.ir.maps import read_map
from tilewright.ir.structured import Structured, index_dimension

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
    op = defining_op(value)
    attribute = op.attributes["value"] if op and op.name == "arith.constant" else None
    return attribute.value if isinstance(attribute, ir.FloatAttr | ir.IntegerAttr) else None


def _claim(condition: ir.Value, view: Structured, bounds: Bounds) -> Affine | None:
    """What is at least 0 just if the condition holds."""
    op = defining_op(condition)
    if op is None or op.name != "arith.cmpi":
        return None
    try:
        left, right = (_index(value, view, bounds) for value in op.operands)
    except NotAffineError:
        return None
    claims = {"slt": left < right, "sle": left <= right, "sgt": left > right, "sge": left >= right}
    claim = claims.get(build.COMPARISONS[ir.IntegerAttr(op.attributes["predicate"]).value])
    return None if claim is None else claim.expression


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
