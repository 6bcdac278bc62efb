"""Follows a buffer forward through its uses: can it be written, outlive its block, or dangle?"""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping

from iree.compiler import ir

from tilewright.ir.edit import address, body, holder_in, made_by, symbol_name, users, uses_of, walk
from tilewright.ir.entry import callee_name, has_body
from tilewright.ir.traits import DESCRIBING, FREEING, HANDING_ON, LOOKUPS, READERS, VIEWS
from tilewright.ir.types import is_memref, is_tensor

NOT_WRITING = (
    VIEWS | READERS | DESCRIBING | LOOKUPS | {"tensor.cast", "arith.select", "func.return"}
)


class Lifetimes:
    def __init__(self, module: ir.Module, functions: Mapping[str, ir.Operation]) -> None:
        self._functions = functions
        ops = walk(module.operation)
        frees = [op for op in ops if op.name in FREEING]
        self.may_dangle = not all(map(_is_tidy, frees))
        self.may_free = functools.cache(_may_free)
        self._leaking = _leaking(ops)
        # Whether LLVM sees each buffer end before its memory serves another, as with `free`.
        self.are_plain = not self.may_dangle and all(
            _is_straight(op) for op in ops if self.may_leak(op)
        )

    def forget_the_heap(self) -> None:
        """For a target on which every buffer has a fixed place."""
        self.may_dangle, self._leaking = False, set()

    def may_leak(self, op: ir.Operation) -> bool:
        """Whether it may allocate a buffer that it does not free."""
        return address(op) in self._leaking

    def may_write(self, buffer: ir.Value) -> bool:
        pending, seen = [buffer], {buffer}
        while pending:
            for op, position in _uses_of_views(pending.pop()):
                if op.name == "func.call" and has_body(callee := self._functions[callee_name(op)]):
                    parameter = body(callee).arguments[position]
                    pending += {parameter} - seen
                    seen.add(parameter)
                elif _writes(op, position):
                    return True
        return False


def escapes(buffer: ir.Value) -> bool:
    """Whether it may be reached other than through ops that it dominates."""
    return any(op.name in HANDING_ON for op, _ in _uses_of_views(buffer))


def _writes(op: ir.Operation, position: int) -> bool:
    if op.name == "memref.copy":
        return position == 1
    if op.name == "func.call":  # Of the library's functions only the products write, to C.
        return position == 2
    return op.name not in NOT_WRITING


def _uses_of_views(buffer: ir.Value) -> Iterator[tuple[ir.Operation, int]]:
    """The uses of the buffer and of every result that may be a view of it."""
    pending, seen = [buffer], {buffer}
    while pending:
        for op, position in uses_of(pending.pop()):
            yield op, position
            views = {result for result in op.results if is_memref(result) or is_tensor(result)}
            pending += views - seen
            seen |= views


def _is_tidy(free: ir.Operation) -> bool:
    """Whether it frees an allocation of its own block, after the last use."""
    source = made_by(free.operands[0], "memref.alloc")
    if source is None or source.block != free.block or free.name != "memref.dealloc":
        return False
    return all(
        op == free or (op.name not in HANDING_ON and _comes_before(op, free))
        for op, _ in _uses_of_views(source.result)
    )


def _leaking(ops: list[ir.Operation]) -> set[int]:
    """The addresses of the ops around one that may leave a buffer behind."""
    calls = defaultdict(list)
    for op in ops:
        if op.name == "func.call":
            calls[callee_name(op)].append(op)
    pending, found = list(filter(_leaves_a_buffer, ops)), set()
    while pending:
        around = pending.pop().parent
        if around is not None and address(around) not in found:
            found.add(address(around))
            pending += calls[symbol_name(around)] if around.name == "func.func" else [around]
    return found


def _is_straight(op: ir.Operation) -> bool:
    return op.name in ("builtin.module", "func.func") and len(op.regions[0].blocks) == 1


def _leaves_a_buffer(op: ir.Operation) -> bool:
    if op.name == "memref.alloc":
        return not any(user.name in FREEING and user.block == op.block for user in users(op.result))
    if op.name == "memref.alloca":
        return len(op.block.region.blocks) > 1 or escapes(op.result)
    # A view with gaps is copied to make a tensor.
    return op.name in ("memref.realloc", "bufferization.to_tensor")


def _comes_before(op: ir.Operation, other: ir.Operation) -> bool:
    holder = holder_in(other.block, op)
    return holder is not None and holder.is_before_in_block(other)


def _may_free(loop: ir.Operation) -> bool:
    return any(op.name in FREEING or op.name == "func.call" for op in walk(loop))
