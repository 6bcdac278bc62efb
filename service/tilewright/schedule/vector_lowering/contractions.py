"""Spells a `vector.contract` as outer products, dot products or LLVM's matrix intrinsic.

This only shapes the returned IR. The back end lowers each spelling in one and the same way.
"""

import itertools
import math
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.edit import before, create, replace
from tilewright.ir.ops.contraction import vector_contraction
from tilewright.ir.types import element_type, is_float
from tilewright.ir.vectors import extract, insert, like, reshape, sizes_of, transpose

Loops = list[int]


@dataclass(frozen=True)
class Operand:
    value: ir.Value
    # The loop of each dimension.
    loops: Loops

    def as_matrices(self, groups: list[Loops], sizes: list[int]) -> ir.Value:
        """One dimension for each group of loops."""
        order = [self.loops.index(loop) for group in groups for loop in group]
        shape = [math.prod(sizes[loop] for loop in group) for group in groups]
        return reshape(transpose(self.value, order), shape)


def lower_contraction(op: ir.Operation, form: str) -> int:
    """Any contraction is a batch of matrix products, once its loops are grouped by their roles."""
    view = vector_contraction(op)
    left, right, total = map(Operand, op.operands, view.loops)
    sizes = view.sizes
    if total.loops and total.loops[-1] not in right.loops:
        left, right = right, left
    kind = op.attributes["kind"]
    _require_product(left, right, total, form, kind)
    batch = [loop for loop in total.loops if loop in left.loops and loop in right.loops]
    m = [loop for loop in total.loops if loop not in right.loops]
    n = [loop for loop in total.loops if loop not in left.loops]
    k = [loop for loop in left.loops if loop not in total.loops]
    multiply, left_groups, right_groups = {
        "outerproduct": (_by_outer_products, [k, m], [k, n]),
        "dot": (_by_dot_products, [m, k], [n, k]),
        "matmul": (_by_intrinsic, [m, k], [k, n]),
    }[form]
    batches = [batch] if batch else []
    with before(op):
        lefts = _widened(left.as_matrices([*batches, *left_groups], sizes), total.value)
        rights = _widened(right.as_matrices([*batches, *right_groups], sizes), total.value)
        sums = total.as_matrices([*batches, m, n], sizes)
        for at in itertools.product(*map(range, sizes_of(sums)[:-2])):
            product = multiply(extract(lefts, at), extract(rights, at), extract(sums, at), kind)
            sums = insert(product, sums, at)
        grouped = [*batch, *m, *n]
        sums = reshape(sums, [sizes[loop] for loop in grouped])
        result = transpose(sums, [grouped.index(loop) for loop in total.loops])
    replace(op, [result])
    repeated = {"outerproduct": k, "dot": m + n, "matmul": []}[form]
    return 5 * math.prod(sizes[loop] for loop in batch + repeated)


def _require_product(
    left: Operand, right: Operand, total: Operand, form: str, kind: ir.Attribute
) -> None:
    if (set(left.loops) ^ set(right.loops)) - set(total.loops):
        raise Refusal("it reduces along a loop that only one factor has", "reduce that one first")
    if is_float(left.value.type) != is_float(total.value.type):
        raise Refusal("its factors and its sum are of different kinds", "convert the factors first")
    if form == "matmul" and kind != ir.Attribute.parse("#vector.kind<add>"):
        raise Refusal("the matrix intrinsic only adds", "use `outerproduct` or `dot`")


def _widened(factor: ir.Value, total: ir.Value) -> ir.Value:
    """A contraction extends narrow factors before it multiplies, integers by their sign."""
    scalar = element_type(total.type)
    if element_type(factor.type) == scalar:
        return factor
    name = "arith.extf" if is_float(scalar) else "arith.extsi"
    return create(name, [factor], [like(total, sizes_of(factor))]).result


def _by_outer_products(
    columns: ir.Value, rows: ir.Value, sums: ir.Value, kind: ir.Attribute
) -> ir.Value:
    for k in range(sizes_of(columns)[0]):
        operands = [extract(columns, [k]), extract(rows, [k]), sums]
        sums = create("vector.outerproduct", operands, [sums.type], kind=kind).result
    return sums


def _by_dot_products(
    rows: ir.Value, columns: ir.Value, sums: ir.Value, kind: ir.Attribute
) -> ir.Value:
    multiply = "arith.mulf" if is_float(sums.type) else "arith.muli"
    results = sums
    for m, n in itertools.product(*map(range, sizes_of(sums))):
        terms = build.binary(multiply, extract(rows, [m]), extract(columns, [n]))
        start = extract(sums, [m, n])
        dot = create("vector.reduction", [terms, start], [start.type], kind=kind).result
        results = insert(dot, results, [m, n])
    return results


def _by_intrinsic(left: ir.Value, right: ir.Value, sums: ir.Value, kind: ir.Attribute) -> ir.Value:
    """LLVM's matrices are stored by columns, so it multiplies the transposes, swapped."""
    (m, k), (_, n) = sizes_of(left), sizes_of(right)
    product = create(
        "llvm.intr.matrix.multiply",
        [reshape(right, [k * n]), reshape(left, [m * k])],
        [like(sums, [m * n])],
        lhs_rows=build.integer_attribute(n, 32),
        lhs_columns=build.integer_attribute(k, 32),
        rhs_columns=build.integer_attribute(m, 32),
    ).result
    add = "arith.addf" if is_float(sums.type) else "arith.addi"
    return build.binary(add, sums, reshape(product, [m, n]))
