"""`vector.mask`, which hands its mask to the one op inside it."""

from collections.abc import Callable

from iree.compiler import ir

from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.vector import reductions
from tilewright.backends.llvm.vector.accesses import indexed, transfers
from tilewright.backends.llvm.vector.contractions import multiplying
from tilewright.backends.llvm.vector.laziness import operand, vector_op
from tilewright.backends.llvm.vector.values import Vector, combined
from tilewright.ir.edit import body, operations

# MLIR's verifier lets no other op stand there.
MASKABLE: dict[str, Callable[[Emitter, ir.Operation, Vector], Vector | None]] = {
    "vector.contract": multiplying.vector_contract,
    "vector.gather": indexed.gather,
    "vector.multi_reduction": reductions.multi_reduction,
    "vector.outerproduct": multiplying.outer_product,
    "vector.reduction": reductions.reduction,
    "vector.transfer_read": transfers.transfer_read,
    "vector.transfer_write": transfers.transfer_write,
}


@vector_op("vector.mask")
def _mask(emitter: Emitter, op: ir.Operation) -> list[Vector]:
    mask, *passed = (operand(emitter, value) for value in op.operands)
    *masked, yielded = operations(body(op))
    if not masked:
        results = [operand(emitter, value) for value in yielded.operands]
    else:
        result = MASKABLE[masked[0].name](emitter, masked[0], mask)
        results = [] if result is None else [result]
    if passed:
        return [combined(emitter.builder.select, passed[0].element, mask, results[0], passed[0])]
    return results
