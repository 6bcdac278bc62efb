"""The copies that bufferization needs, as structured ops that steps can match and vectorize."""

from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.analysis.alias import same_view
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, erase
from tilewright.ir.structured import make_copy
from tilewright.ir.types import element_type


def structure_copies(copies: list[ir.Operation]) -> None:
    bounds = Bounds()
    for copy in copies:
        source, target = copy.operands
        if not all(isinstance(value.type, ir.MemRefType) for value in (source, target)):
            continue
        if not same_view(source, target, bounds):
            with before(copy):
                storage.helper(make_copy(source, target))
        erase(copy)


def fresh_copy(source: ir.Value) -> ir.Value:
    """A new buffer with the identity layout."""
    copy = build.alloc(storage.sizes_of(source), element_type(source.type))
    storage.helper(make_copy(source, copy))
    return copy
