"""Tells LLVM how each access is aligned. A GPU moves 16 bytes at once only from a multiple of 16.

LLVM's own inference gives up after six operations, and an address in a tile takes more.
"""

import math
from collections.abc import Callable

from llvmlite import ir as ll

from tilewright.backends.llvm.instructions import F32, F64, LLType, LLValue, lane_type
from tilewright.ir.gpu import ACCESS_BYTES

KEEPING = ("zext", "sext", "trunc", "addrspacecast", "freeze")
Grain = Callable[[LLValue], int]


def raise_alignments(function: ll.Function) -> None:
    """The function's pointer parameters are multiples of ACCESS_BYTES, and so is all its memory."""
    instructions = [it for block in function.blocks for it in block.instructions]
    # A power of two that divides each value. Values in loops start high, and sink until they hold.
    grains = dict.fromkeys(map(id, instructions), ACCESS_BYTES)

    def grain(value: LLValue) -> int:
        if isinstance(value, ll.Constant) and isinstance(value.constant, int):
            return math.gcd(value.constant, ACCESS_BYTES)
        is_memory = isinstance(value.type, ll.PointerType)
        return grains.get(id(value), ACCESS_BYTES if is_memory else 1)

    changed = True
    while changed:
        changed = False
        for instruction in instructions:
            found = math.gcd(_grain_of(instruction, grain), ACCESS_BYTES)
            changed |= found != grains[id(instruction)]
            grains[id(instruction)] = found

    for instruction in instructions:
        if isinstance(instruction, ll.LoadInstr | ll.StoreInstr) and instruction.align:
            instruction.align = max(instruction.align, grain(instruction.operands[-1]))
        elif isinstance(instruction, ll.CallInstr) and _name(instruction).startswith("llvm.masked"):
            _align_to_elements(instruction)


def _name(call: ll.CallInstr) -> str:
    return str(getattr(call.callee, "name", ""))


def _grain_of(instruction: ll.Instruction, grain: Grain) -> int:
    operands, name = instruction.operands, instruction.opname
    if isinstance(instruction.type, ll.VectorType):
        return 1
    if isinstance(instruction, ll.PhiInstr):
        return math.gcd(*(grain(value) for value, _ in instruction.incomings))
    if isinstance(instruction, ll.GEPInstr) and len(instruction.indices) == 1:
        step = _bytes_of(instruction.source_etype)
        return math.gcd(grain(instruction.pointer), grain(instruction.indices[0]) * step)
    if isinstance(instruction, ll.CallInstr):
        is_extreme = _name(instruction).startswith(("llvm.smin", "llvm.smax"))
        return math.gcd(*map(grain, instruction.args)) if is_extreme else 1
    if name == "mul":
        return math.prod(map(grain, operands))
    if name in ("add", "sub", "select", *KEEPING):
        return math.gcd(*map(grain, operands[name == "select" :]))
    return ACCESS_BYTES if name == "alloca" and instruction.align else 1


def _bytes_of(type_: LLType) -> int:
    return {F32: 4, F64: 8}.get(type_) or getattr(type_, "width", 8) // 8


def _align_to_elements(call: ll.CallInstr) -> None:
    """Without this, each lane would go byte by byte."""
    is_store = isinstance(call.type, ll.VoidType)
    attributes = ll.values.ArgumentAttributes()
    attributes.align = _bytes_of(lane_type(call.args[0].type if is_store else call.type))
    call.arg_attributes[int(is_store)] = attributes
