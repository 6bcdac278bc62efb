"""A module as its loops and its main ops, a line each: short enough to read and to compare."""

import itertools
from collections.abc import Iterable, Iterator

from iree.compiler import ir

from tilewright.ir.affine import Affine, Extent
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import blocks_of, body, functions, operations, symbol_name
from tilewright.ir.structured import structured
from tilewright.ir.tags import names_of, tag_of
from tilewright.ir.traits import LOOPS, PARTS

SHOWN = {
    *("func.call", "memref.alloc", "memref.alloca", "memref.prefetch", "memref.store"),
    *("affine.store", "vector.transfer_read", "vector.transfer_write", "vector.contract"),
    *("vector.multi_reduction", "vector.outerproduct", "vector.reduction"),
    "llvm.intr.matrix.multiply",
}


def outline(module: ir.Module, *, keep_markers: bool = False) -> str:
    """`≤4` is a size that varies up to 4, and `?` one without a bound."""
    with module.context, ir.Location.unknown():
        defined, lines = functions(module), []
        for function in defined:
            own = _Outliner(keep_markers).regions(function)
            lines += [f"@{symbol_name(function)}", *_indented(own)] if defined[1:] else own
        return "".join(f"{line}\n" for line in lines)


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]


class _Outliner:
    def __init__(self, keep_markers: bool) -> None:
        self.keep_markers, self.bounds = keep_markers, Bounds()

    def regions(self, op: ir.Operation) -> list[str]:
        return [line for block in blocks_of(op) for line in self._block(block)]

    def _block(self, block: ir.Block) -> Iterator[str]:
        for lines, repeats in itertools.groupby(filter(None, map(self._op, operations(block)))):
            count = len(list(repeats))
            yield lines[0] + (f"  ({count} times)" if count > 1 else "")
            yield from lines[1:]

    def _op(self, op: ir.Operation) -> list[str]:
        if op.name in LOOPS:
            ranges = ", ".join(filter(None, map(self._range, body(op).arguments)))
            head = f"{op.name.removeprefix('scf.')} {ranges}"
            return [self._labelled(head, op), *_indented(self.regions(op))]
        if op.name in ("scf.if", "affine.if"):
            then, other = ([it for b in r.blocks for it in self._block(b)] for r in op.regions)
            return ["if", *_indented(then), *(["else", *_indented(other)] if other else [])]
        is_linalg = op.name.startswith("linalg.") and op.name not in PARTS
        if is_linalg or op.name in SHOWN or names_of(op):
            return [self._labelled(f"{op.name} {self._subject(op)}", op)]
        return self.regions(op)

    def _labelled(self, text: str, op: ir.Operation) -> str:
        marker = tag_of(op).marker if self.keep_markers else None
        labels = [f"%{name}" for name in names_of(op)[:1]] + ([f"[{marker}]"] if marker else [])
        return "  ".join([text.strip(), *labels])

    def _range(self, index: ir.Value) -> str | None:
        if (span := self.bounds.progression(index)) is None:
            return None
        stop = min(map(self._size, span.stops), key=lambda text: (text == "?", len(text)))
        stop = stop if len(span.stops) == 1 or not stop.isdigit() else f"≤{stop}"
        step = "" if span.step == 1 else f" by {span.step or '?'}"
        return f"{self._size(span.start)}..{stop}{step}"

    def _subject(self, op: ir.Operation) -> str:
        if view := structured(op):
            inputs = ", ".join(_counted(map(self._shape, filter(_is_ranked, view.inputs))))
            return f"{inputs} -> {', '.join(map(self._shape, view.outputs))}".strip()
        if op.name == "func.call":
            return str(op.attributes["callee"])
        shaped = list(filter(_is_ranked, [*op.results, *op.operands]))
        is_scalar = op.name.endswith((".store", ".prefetch")) or not shaped
        return "" if is_scalar else self._shape(shaped[0])

    def _shape(self, value: ir.Value) -> str:
        return "x".join(map(self._size, self.bounds.sizes(value))) or "scalar"

    def _size(self, size: Affine) -> str:
        least, most = self.bounds.range(size)
        if most is None or isinstance(size.atom, Extent):
            return "?"
        return str(most) if least == most else f"≤{most}"


def _counted(shapes: Iterable[str]) -> Iterator[str]:
    """A stencil reads many slices of one shape."""
    for shape, equal in itertools.groupby(shapes):
        count = len(list(equal))
        yield from [shape] * count if count <= 2 else [f"{count} of {shape}"]


def _is_ranked(value: ir.Value) -> bool:
    return isinstance(value.type, ir.ShapedType) and value.type.has_rank
