"""The C library's functions, for what has no formula in registers."""

from tilewright.backends.llvm import instructions, registers
from tilewright.backends.llvm.math.number import SINGLE, Number


def call_per_lane(name: str, *operands: Number) -> Number:
    first = operands[0]
    builder, element = first.builder, instructions.lane_type(first.value.type)
    symbol = f"{name}f" if first.format is SINGLE else name
    results = []
    for lane in range(registers.width(first.value)):
        arguments = [registers.lane(builder, operand.value, lane) for operand in operands]
        results.append(instructions.call(builder, symbol, element, *arguments))
    return Number(builder, registers.from_scalars(builder, results))
