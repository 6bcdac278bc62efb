"""`tensor.gather`, `tensor.scatter` and the `index` dialect."""

import re

from iree.compiler import ir

from tilewright.frontends.expansion import moving, scalars
from tilewright.frontends.expansion.scalars import Values, extract, resize
from tilewright.ir import build, storage
from tilewright.ir.edit import integers
from tilewright.ir.storage import sizes_of
from tilewright.ir.types import element_type, shape_of

_SAME = {name: f"{name}i" for name in ("add", "sub", "mul", "shl", "and", "or", "xor")}
_BY_SIGN = ("div", "ceildiv", "rem", "max", "min", "shr")
IN_ARITH = _SAME | {f"{name}{sign}": f"{name}{sign}i" for name in _BY_SIGN for sign in "su"}
IN_ARITH["floordivs"] = "floordivsi"
INDEX_OPS = [
    f"index.{name}"
    for name in (*IN_ARITH, "bool.constant", "casts", "castu", "cmp", "constant", "sizeof")
]


def index_op(op: ir.Operation) -> ir.Value:
    name, type_ = op.name.removeprefix("index."), op.result.type
    if name in IN_ARITH:
        return scalars.apply(IN_ARITH[name], *op.operands)
    if name == "cmp":
        return scalars.compare(re.findall(r"\w+", str(op.attributes["pred"]))[-1], *op.operands)
    if name.startswith("cast"):
        return resize(op.operands[0], type_, signed=name == "casts")
    return build.constant(
        64 if name == "sizeof" else ir.IntegerAttr(op.attributes["value"]).value, type_
    )


def gather(op: ir.Operation) -> ir.Value:
    source, indices = op.operands
    picked, depth = integers(op, "gather_dims"), len(shape_of(indices.type)) - 1
    window = _window(source, op.result, picked, depth)

    def element(at: Values) -> Values:
        place = dict(zip(window, at[depth:], strict=True)) | _places(indices, at[:depth], picked)
        return [extract(source, [place[dimension] for dimension in sorted(place)])]

    sizes = [
        *sizes_of(indices)[:-1],
        *(1 if it in picked else sizes_of(source)[it] for it in window),
    ]
    return scalars.generated(sizes, [element_type(source.type)], element)[0]


def scatter(op: ir.Operation) -> ir.Value:
    source, whole, indices = op.operands
    picked, depth = integers(op, "scatter_dims"), len(shape_of(indices.type)) - 1

    def start_of(at: Values) -> Values:
        places = _places(indices, at, picked)
        return [
            places[n] if n in places else build.index(0) for n in range(len(shape_of(whole.type)))
        ]

    window = _window(whole, source, picked, depth)
    return storage.cast(
        moving.scatter(source, whole, window, start_of, lambda new, _: new), whole.type
    )


def _window(whole: ir.Value, slices: ir.Value, picked: list[int], depth: int) -> list[int]:
    """The dimensions that each slice has. The picked ones have size 1, or are all left out."""
    rank = len(shape_of(whole.type))
    keeps_all = len(shape_of(slices.type)) == depth + rank
    return [dimension for dimension in range(rank) if keeps_all or dimension not in picked]


def _places(indices: ir.Value, at: Values, picked: list[int]) -> dict[int, ir.Value]:
    return {
        dimension: resize(extract(indices, [*at, build.index(column)]), ir.IndexType.get())
        for column, dimension in enumerate(picked)
    }
