"""The outline of a module's text, which has no names."""

from iree.compiler import ir

from tilewright.ir.context import new_context
from tilewright.ir.edit import walk
from tilewright.ir.outline import outline as outline_of
from tilewright.ir.tags import MARKER_ATTRIBUTE, retag


def outline(text):
    with new_context(), ir.Location.unknown():
        module = ir.Module.parse(text)
        for op in walk(module.operation):
            if MARKER_ATTRIBUTE in op.attributes:
                retag(op, marker=op.attributes[MARKER_ATTRIBUTE].value)
        return outline_of(module, keep_markers=True).rstrip("\n")
