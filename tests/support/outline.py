"""A module as its loops and its main ops, a line each: short enough to read and to compare."""

import itertools

from iree.compiler import ir

from tilewright.ir.affine import Extent
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.context import new_context
from tilewright.ir.edit import body, functions, operations
from tilewright.ir.structured import structured
from tilewright.ir.tags import MARKER_ATTRIBUTE

LOOPS = {
    "scf.for": "for",
    "affine.for": "affine.for",
    "scf.parallel": "parallel",
    "scf.forall": "forall",
}
SHOWN = {
    *("func.call", "memref.alloc", "memref.alloca", "memref.prefetch", "memref.store"),
    *("affine.store", "vector.transfer_read", "vector.transfer_write", "vector.contract"),
    *("vector.multi_reduction", "vector.outerproduct", "vector.reduction"),
    "llvm.intr.matrix.multiply",
}


def outline(text):
    """`≤4` is a size that varies up to 4, and `?` one without a bound."""
    with new_context(), ir.Location.unknown():
        module = ir.Module.parse(text)
        bounds = Bounds()
        return "\n".join(line for each in functions(module) for line in _block(body(each), bounds))


def _block(block, bounds):
    parts = filter(None, (_op(op, bounds) for op in operations(block)))
    for lines, repeats in itertools.groupby(parts):
        count = len(list(repeats))
        yield lines[0] + (f"  ({count} times)" if count > 1 else "")
        yield from lines[1:]


def _op(op, bounds):
    if op.name in LOOPS:
        indices = [index for index in body(op).arguments if isinstance(index.type, ir.IndexType)]
        ranges = ", ".join(_range(index, bounds) for index in indices if bounds.progression(index))
        return [f"{LOOPS[op.name]} {ranges}", *_indented(body(op), bounds)]
    if op.name == "scf.if":
        otherwise = [line for block in op.regions[1].blocks for line in _indented(block, bounds)]
        return ["if", *_indented(body(op), bounds), *(["else", *otherwise] if otherwise else [])]
    if op.name.startswith("linalg.") or op.name in SHOWN:
        marker = (
            f"  [{op.attributes[MARKER_ATTRIBUTE].value}]"
            if MARKER_ATTRIBUTE in op.attributes
            else ""
        )
        return [f"{op.name} {_subject(op, bounds)}".strip() + marker]
    return []


def _indented(block, bounds):
    return [f"  {line}" for line in _block(block, bounds)]


def _range(index, bounds):
    span = bounds.progression(index)
    stop = min(
        (_size(stop, bounds) for stop in span.stops), key=lambda text: (text == "?", len(text))
    )
    stop = stop if len(span.stops) == 1 or not stop.isdigit() else f"≤{stop}"
    return f"{_size(span.start, bounds)}..{stop}" + (f" by {span.step}" if span.step != 1 else "")


def _subject(op, bounds):
    if view := structured(op):
        inputs = [
            _shape(value, bounds) for value in view.inputs if isinstance(value.type, ir.ShapedType)
        ]
        outputs = ", ".join(_shape(value, bounds) for value in view.outputs)
        return f"{', '.join(inputs)} -> {outputs}".strip()
    if op.name == "func.call":
        return str(op.attributes["callee"])
    values = [*op.results, *op.operands]
    shaped = [value for value in values if isinstance(value.type, ir.ShapedType)]
    return "" if op.name.endswith((".store", ".prefetch")) else _shape(shaped[0], bounds)


def _shape(value, bounds):
    sizes = [_size(bounds.size(value, d), bounds) for d in range(value.type.rank)]
    return "x".join(sizes) or "scalar"


def _size(size, bounds):
    least, most = bounds.range(size)
    if most is None or isinstance(size.atom, Extent):
        return "?"
    return str(most) if least == most else f"≤{most}"
