"""The same bits as another type."""

import math
from dataclasses import replace

from iree.compiler import ir

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.emitter import Emitter, emits
from tilewright.backends.llvm.instructions import I16, LLValue
from tilewright.backends.llvm.memory.buffers import Buffer, row_major_strides
from tilewright.backends.llvm.vector import layout
from tilewright.backends.llvm.vector.laziness import operand, vector_op
from tilewright.backends.llvm.vector.values import Held, Vector
from tilewright.ir.types import element_type


@vector_op("vector.bitcast")
def _bitcast(emitter: Emitter, op: ir.Operation) -> Vector:
    builder, vector = emitter.builder, operand(emitter, op.operands[0])
    element, shape = element_type(op.result.type), layout.shape_of(op.result.type)
    old_row, new_row = (math.prod(dimensions[-1:]) for dimensions in (vector.shape, shape))
    # Each register holds whole elements of both types.
    lanes = math.lcm(vector.lanes, old_row // math.gcd(old_row, new_row))
    old = vector.take(layout.chunks(vector.ids, old_row, lanes))
    new = layout.chunks(layout.positions(shape), new_row, lanes * new_row // old_row)

    def cast(value: LLValue, count: int) -> LLValue:
        if str(vector.element) in elements.HALVES:
            value = elements.to_storage(builder, value, vector.element)
        if str(element) in elements.HALVES:
            bits = builder.bitcast(value, registers.type_of(I16, count))
            return elements.from_storage(builder, bits, element)
        return builder.bitcast(value, registers.type_of(elements.register_type(element), count))

    values = {group: cast(held.get(), len(group)) for group, held in zip(new, old, strict=True)}
    return Held(builder, element, shape, values).vector()


@emits("vector.type_cast")
def _type_cast(emitter: Emitter, op: ir.Operation) -> Buffer:
    """Both memrefs are static and dense, and vectors lie in memory without padding."""
    type_ = ir.MemRefType(op.result.type)
    return replace(
        emitter.buffer(op.operands[0]),
        element=type_.element_type,
        sizes=tuple(type_.shape),
        strides=row_major_strides(emitter.math, type_.shape),
    )
