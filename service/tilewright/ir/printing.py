"""A module as the text that users get back."""

from iree.compiler import ir

from tilewright.ir.context import clone_module
from tilewright.ir.edit import operations, walk
from tilewright.ir.tags import MARKER_ATTRIBUTE, tag_of

# A cache that linalg leaves on an op when it is asked for its maps.
MEMOIZED_MAPS = "linalg.memoized_indexing_maps"


def print_module(module: ir.Module, *, keep_markers: bool = False) -> str:
    """Valid MLIR 22, without locations."""
    with module.context:
        copy = _printable(module, keep_markers)
        return str(copy.operation.get_asm())


def print_symbols(module: ir.Module) -> str:
    """Its functions and globals, in a form that can stand beside those of other modules."""
    with module.context:
        copy = _printable(module, keep_markers=False)
        return "\n".join(
            str(op.get_asm(use_local_scope=True)).rstrip() for op in operations(copy.body)
        )


def _printable(module: ir.Module, keep_markers: bool) -> ir.Module:
    copy = clone_module(module)
    for op in walk(copy.operation):
        if MEMOIZED_MAPS in op.attributes:
            del op.attributes[MEMOIZED_MAPS]
        if keep_markers and (marker := tag_of(op).marker) is not None:
            op.attributes[MARKER_ATTRIBUTE] = ir.StringAttr.get(marker)
    return copy
