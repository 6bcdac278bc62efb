"""A module as the text that users get back."""

from iree.compiler import ir

from tilewright.ir.context import clone_module
from tilewright.ir.edit import walk
from tilewright.ir.tags import MARKER_ATTRIBUTE, tag_of

# A cache that linalg leaves on an op when it is asked for its maps.
MEMOIZED_MAPS = "linalg.memoized_indexing_maps"


def print_module(module: ir.Module, *, keep_markers: bool = False) -> str:
    """Valid MLIR 22, without locations."""
    with module.context:
        copy = clone_module(module)
        for op in walk(copy.operation):
            if MEMOIZED_MAPS in op.attributes:
                del op.attributes[MEMOIZED_MAPS]
            if keep_markers and (marker := tag_of(op).marker) is not None:
                op.attributes[MARKER_ATTRIBUTE] = ir.StringAttr.get(marker)
        return str(copy.operation.get_asm())
