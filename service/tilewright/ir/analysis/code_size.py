"""Roughly how many machine instructions an op becomes. Compile time grows faster than that."""

import math
from collections.abc import Iterator

from iree.compiler import ir

from tilewright.errors import LimitError
from tilewright.ir.edit import children
from tilewright.ir.ops.contraction import vector_contraction
from tilewright.ir.tags import error_at
from tilewright.ir.traits import CHOOSING, HANDING_ON, LOOPS, TRANSFERS, is_long
from tilewright.ir.types import element_bytes
from tilewright.settings import limits
from tilewright.targets import Target

# What a `math` op or an integer division costs to compile, in ordinary ops.
LONG_OP = 8
FREE = HANDING_ON | CHOOSING | {"func.call", "arith.constant"}
# A masked row takes its address, its mask, a check and the access itself.
MASKED_ROW = 4


def check_stretches(holder: ir.Operation, target: Target) -> None:
    """Refuses vector ops that, with no loop among them, unroll to more than can be compiled."""
    size = 0
    for op in _outside_inner_loops(holder):
        if op.name in LOOPS:
            check_stretches(op, target)
            size = 0
        elif (count := instructions(op, target)) > 1:
            size += count
        if size > limits().max_unrolled_instructions:
            raise error_at(
                op,
                f"the vector ops up to this `{op.name}` unroll to about {size} instructions, "
                f"more than {limits().describe('max_unrolled_instructions')}\n"
                "loop over smaller vectors, or unroll less",
                LimitError,
            )


def _outside_inner_loops(holder: ir.Operation) -> Iterator[ir.Operation]:
    for op in children(holder):
        yield op
        if op.name not in LOOPS:
            yield from _outside_inner_loops(op)


def instructions(op: ir.Operation, target: Target) -> int:
    """Without the ops inside it."""
    types = [*op.results.types, *(operand.type for operand in op.operands)]
    vectors = [type_ for type_ in types if isinstance(type_, ir.VectorType)]
    if not vectors or op.name in FREE:
        return 1
    if op.name == "vector.contract":
        return _products(op, target)
    if op.name in ("vector.extract", "vector.extract_strided_slice"):
        vectors = vectors[:-1]
    elif op.name in ("vector.insert", "vector.insert_strided_slice"):
        vectors = vectors[1:-1]
    count = max((_registers(vector, target) for vector in vectors), default=1)
    if op.name in TRANSFERS and len(vectors) > 1:
        return count * MASKED_ROW
    return count * LONG_OP if is_long(op.name) else count


def _registers(vector: ir.VectorType, target: Target) -> int:
    *rows, columns = vector.shape or [1]
    return math.prod(rows) * math.ceil(columns * element_bytes(vector) / target.vector_bytes)


def _products(contract: ir.Operation, target: Target) -> int:
    sizes = vector_contraction(contract).sizes
    lanes = target.vector_bytes // element_bytes(contract.result.type)
    return math.ceil(math.prod(sizes) / min(lanes, max(sizes, default=1)))
