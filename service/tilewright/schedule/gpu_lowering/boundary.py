"""Brings the entry into a form that a plan of launches can describe."""

from iree.compiler import ir

from tilewright.ir.analysis.backing import root
from tilewright.ir.bufferization.boundary import owner_of
from tilewright.ir.bufferization.copies import fresh_copy
from tilewright.ir.context import run_passes
from tilewright.ir.edit import before, body, functions, symbol_name, terminator, walk
from tilewright.ir.entry import callee_name, function_type
from tilewright.ir.storage import cast
from tilewright.ir.tags import error_at
from tilewright.ir.types import is_memref, shape_of

STATIC = "a GPU's launches are planned ahead, so bind every size, for example with `params`"


def inline_into(module: ir.Module, entry: ir.Operation) -> None:
    """Leaves the entry as the only function that has a body."""
    name = symbol_name(entry)
    for function in functions(module):
        visibility = "public" if function == entry else "private"
        function.attributes["sym_visibility"] = ir.StringAttr.get(visibility)
    if len(functions(module)) > 1:
        run_passes(module.operation, "inline,symbol-dce")
    (function,) = (it for it in functions(module) if symbol_name(it) == name)
    for op in walk(function):
        if op.name == "func.call":
            reason = "it is recursive, or part of the CPU's runtime"
            raise error_at(op, f"a GPU cannot call `{callee_name(op)}`: {reason}")
        if op.name == "vector.print":
            raise error_at(
                op, "a GPU's kernel cannot print\nremove the print, or choose an `entry`"
            )
    if len(function.regions[0].blocks) > 1:
        raise error_at(function, "for a GPU, the entry must be one block\nuse `scf`, and not `cf`")


def require_static(function: ir.Operation) -> None:
    type_ = function_type(function)
    for each in (*type_.inputs, *type_.results):
        if not isinstance(each, ir.ShapedType):
            continue
        if isinstance(each, ir.VectorType) or not each.has_rank or None in shape_of(each):
            raise error_at(function, f"the entry cannot take or return {each}\n{STATIC}")


def return_allocations(function: ir.Operation) -> None:
    """Each array that is returned becomes the whole of an allocation of its own."""
    last, taken = terminator(body(function)), set()
    for number, value in enumerate(last.operands):
        owner = owner_of(value)
        if is_memref(value) and (owner is None or owner in taken or owner != root(value)):
            with before(last):
                last.operands[number] = cast(fresh_copy(value), value.type)
        taken.add(owner)
