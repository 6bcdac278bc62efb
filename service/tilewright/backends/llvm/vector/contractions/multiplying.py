"""The ops that are contractions, and `vector.fma`."""

from iree.compiler import ir

from tilewright.backends.llvm import elements, half_floats
from tilewright.backends.llvm.emitter import Emitter, elementwise
from tilewright.backends.llvm.instructions import LLValue, intrinsic
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.combining import Combiner
from tilewright.backends.llvm.vector.contractions.contraction import (
    Contraction,
    contract,
    over_loops,
)
from tilewright.backends.llvm.vector.laziness import operand, vector_op
from tilewright.backends.llvm.vector.values import Vector
from tilewright.ir.ops.contraction import MAY_FLUSH, vector_contraction
from tilewright.ir.types import element_type


@elementwise("vector.fma")
def _fma(emitter: Emitter, op: ir.Operation, *operands: LLValue) -> LLValue:
    if str(element_type(op.result.type)) in elements.HALVES:
        return half_floats.fused_multiply_add(emitter.builder, *operands)
    return intrinsic(emitter.builder, "fmuladd", *operands)


@vector_op("vector.contract")
def vector_contract(emitter: Emitter, op: ir.Operation, mask: Vector | None = None) -> Vector:
    vectors = [operand(emitter, value) for value in op.operands]
    if len({isinstance(vector.element, ir.FloatType) for vector in vectors}) > 1:
        raise elements.Unsupported(
            "it mixes integers and floats\nconvert the factors to the accumulator's kind first"
        )
    maps = vector_contraction(op).loops
    combine = Combiner.of(emitter.builder, op, vectors[2].element)
    return _contract(combine, vectors, maps, mask, may_flush=MAY_FLUSH in op.attributes)


@vector_op("vector.outerproduct")
def outer_product(emitter: Emitter, op: ir.Operation, mask: Vector | None = None) -> Vector:
    left, right, *start = (operand(emitter, value) for value in op.operands)
    kept = list(range(1 + len(right.shape)))
    combine = Combiner.of(emitter.builder, op, left.element)
    if not start:
        # A mask only keeps lanes of the accumulator. With none, MLIR multiplies all lanes.
        combine, mask = Combiner(emitter.builder, "add", left.element), None
        start = [_identities(combine, layout.shape_of(op.result.type))]
    return _contract(combine, [left, right, *start], [[0], kept[1:], kept], mask)


@vector_op("llvm.intr.matrix.multiply")
def _multiply_matrices(emitter: Emitter, op: ir.Operation) -> Vector:
    """The matrices are flattened column by column, so this multiplies their transposes."""
    left, right = (operand(emitter, value) for value in op.operands)
    m, k, n = (
        ir.IntegerAttr(op.attributes[name]).value
        for name in ("lhs_rows", "lhs_columns", "rhs_columns")
    )
    if (left.ids.size, right.ids.size, layout.shape_of(op.result.type)) != (m * k, k * n, (m * n,)):
        raise elements.Unsupported(f"its types are not those of a {m}x{k} and a {k}x{n} matrix")
    combine = Combiner(emitter.builder, "add", element_type(op.result.type))
    vectors = [
        right.view(right.ids.reshape(n, k)),
        left.view(left.ids.reshape(k, m)),
        _identities(combine, (n, m)),
    ]
    product = _contract(combine, vectors, [[0, 2], [2, 1], [0, 1]], None)
    return product.view(product.ids.ravel())


def _identities(combine: Combiner, shape: tuple[int, ...]) -> Vector:
    scalar = Vector.of_scalar(combine.builder, combine.element, combine.identity(1))
    return scalar.broadcast(shape)


def _contract(
    combine: Combiner,
    vectors: list[Vector],
    maps: list[list[int]],
    mask: Vector | None,
    *,
    may_flush: bool = False,
) -> Vector:
    extents = {
        loop: extent
        for vector, loops in zip(vectors, maps, strict=True)
        for loop, extent in zip(loops, vector.shape, strict=True)
    }
    sizes = [extents[loop] for loop in range(len(extents))]
    factors = (_by_lanes(vectors[side], maps[side], vectors[2], maps[2]) for side in (0, 1))
    left, right = (over_loops(it, loops, sizes) for it, loops in zip(factors, maps, strict=False))
    return contract(Contraction(combine, left, right, vectors[2], maps[2], mask, may_flush))


def _by_lanes(factor: Vector, loops: list[int], sums: Vector, kept: list[int]) -> Vector:
    """Where lanes are factors, one load serves as many steps of the sum as a register has lanes."""
    is_float = isinstance(factor.element, ir.FloatType)
    if not (factor.target.multiplies_by_lane and is_float and loops and loops[-1] not in kept):
        return factor
    is_a_register = factor.shape[-1] == factor.lanes and factor.runs_along(len(loops) - 1)
    rows, accumulators = (-(-vector.ids.size // factor.lanes) for vector in (factor, sums))
    fits = accumulators + rows + accumulators // rows < factor.target.vector_registers
    return factor.settled() if is_a_register and fits else factor
