"""Writes a vector to a window."""

import contextlib

from tilewright.backends.llvm import elements, registers
from tilewright.backends.llvm.instructions import LLValue
from tilewright.backends.llvm.vector.accesses import memory
from tilewright.backends.llvm.vector.accesses.window import Window
from tilewright.backends.llvm.vector.layout import Group
from tilewright.backends.llvm.vector.values import Vector


def write(window: Window, vector: Vector, *, overlaps: bool = False) -> None:
    """`overlaps`: the vector may be yet to be read from the memory that this writes."""
    groups = [group for group in window.groups() if any(window.box.possible(group))]
    held = vector.at(groups)
    if overlaps:
        for register in held:
            register.get()
    for group, register in zip(groups, held, strict=True):
        stored = elements.to_storage(vector.builder, register.get(), vector.element)
        _store(window, group, stored)


def _store(window: Window, group: Group, stored: LLValue) -> None:
    builder, box, buffer = window.emitter.builder, window.box, window.buffer
    selection = window.select(group)
    count = sum(selection.possible)
    if count == 0:
        return
    if window.step(group) == -1:
        lowest, turned = window.address(group[-1]), registers.backwards(builder, stored)
        if window.is_all_on(selection):
            memory.store(builder, buffer, lowest, turned, count)
        else:
            memory.masked_store(
                builder, lowest, turned, registers.backwards(builder, box.flags(selection))
            )
        return
    if window.step(group) != 1:
        offsets = window.offsets(group)
        memory.scatter(builder, buffer, window.pointer, offsets, stored, box.flags(selection))
        return
    address = window.address(group[0])
    if selection.flags is not None or not all(selection.possible[:count]):
        memory.masked_store(builder, address, stored, box.flags(selection))
        return
    is_on = box.row_is_on(selection)
    with contextlib.nullcontext() if is_on is True else builder.if_then(is_on):
        memory.store(builder, buffer, address, stored, count)
