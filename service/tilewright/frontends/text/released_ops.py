"""Builds MLIR 22's ops for the placeholders that stand for those of other releases."""

import math
import re
from collections.abc import Callable

import ml_dtypes
from iree.compiler import ir

from tilewright.frontends.expansion.retyping import with_element
from tilewright.frontends.expansion.scalars import Values, apply, compare, convert, resize, select
from tilewright.ir import build
from tilewright.ir.affine import Affine, Extent, Map, projection
from tilewright.ir.declared import any_dtype_of
from tilewright.ir.edit import create, defining_op
from tilewright.ir.maps import read_map
from tilewright.ir.structured import make_generic
from tilewright.ir.tags import error_at, written_name
from tilewright.ir.types import DYNAMIC, element_type, is_float, shape_of

# The op for floats, for integers and for i1.
BINARY = {
    "add": ("addf", "addi", "ori"),
    "sub": ("subf", "subi", "subi"),
    "mul": ("mulf", "muli", "andi"),
    "div": ("divf", "divsi", "divsi"),
    "div_unsigned": (None, "divui", "divui"),
    "max_signed": ("maximumf", "maxsi", "maxsi"),
    "min_signed": ("minimumf", "minsi", "minsi"),
    "max_unsigned": ("maximumf", "maxui", "maxui"),
    "min_unsigned": ("minimumf", "minui", "minui"),
    "powf": ("math.powf", None, None),
}
UNARY: dict[str, Callable[[ir.Value], ir.Value]] = {
    "abs": lambda x: apply("math.absf", x),
    "negf": lambda x: apply("negf", x),
    "reciprocal": lambda x: apply("divf", 1, x),
    "square": lambda x: apply("mulf", x, x),
}


def _elementwise(op: ir.Operation) -> ir.Operation:
    """Inputs are cast to the output's type. One without dimensions serves every element."""
    *inputs, output = op.operands
    element, rank = element_type(output.type), len(shape_of(output.type))
    is_binary = written_name(op) == "linalg.elemwise_binary"
    function = _take_word(op, "fun") or ("add" if is_binary else "exp")
    signed = _take_word(op, "cast") != "cast_unsigned"
    kind = 0 if is_float(element) else 1 + (str(element) == "i1")
    is_known = BINARY.get(function, [None] * 3)[kind] if is_binary else kind == 0
    is_numeric = all(
        isinstance(element_type(it.type), ir.FloatType | ir.IntegerType) for it in op.operands
    )
    if len(inputs) != 1 + is_binary or not is_known or not is_numeric:
        hint = "write it as a `linalg.generic`"
        raise error_at(op, f"`{written_name(op)}` has no `{function}` of these operands\n{hint}")
    maps = [projection(range(rank if shape_of(value.type) else 0)) for value in op.operands]
    if "indexing_maps" in op.attributes:
        maps = _given_maps(op, rank)

    def compute(elements: Values) -> Values:
        values = [_cast(value, element, signed) for value in elements[:-1]]
        if is_binary:
            return [apply(str(BINARY[function][kind]), *values)]
        return [
            UNARY[function](*values) if function in UNARY else apply(f"math.{function}", *values)
        ]

    return make_generic(inputs, [output], maps, rank, [], compute)


def _take_word(op: ir.Operation, name: str) -> str | None:
    if name not in op.attributes:
        return None
    words = re.findall(r"\w+", str(op.attributes[name]))
    del op.attributes[name]
    return words[-1] if words else None


def _cast(value: ir.Value, type_: ir.Type, signed: bool) -> ir.Value:
    if is_float(value.type) == is_float(type_):
        return resize(value, type_, signed=signed)
    sign = "si" if signed else "ui"
    return convert(f"{sign}tofp" if is_float(type_) else f"fpto{sign}", value, type_)


def _given_maps(op: ir.Operation, rank: int) -> list[Map]:
    """No verifier has seen them."""
    given = op.attributes["indexing_maps"]
    maps = list(given) if isinstance(given, ir.ArrayAttr) else []
    if len(maps) != len(op.operands) or not all(
        isinstance(it, ir.AffineMapAttr) and it.value.n_inputs == it.value.n_dims == rank
        for it in maps
    ):
        hint = f"give each operand an `affine_map` of {rank} dimensions, without symbols"
        raise error_at(op, f"the `indexing_maps` of `{written_name(op)}` do not fit\n{hint}")
    return list(map(read_map, maps))


def _expand_shape(op: ir.Operation) -> ir.Operation:
    """A dynamic size is what the static ones of its group leave."""
    source, sizes, dynamic = op.operands[0], shape_of(op.result.type), []
    rank, groups = len(shape_of(source.type)), ir.ArrayAttr(op.attributes["reassociation"])
    lengths = [len(group) if isinstance(group, ir.ArrayAttr) else 0 for group in groups]
    for dimension in range(min(rank, len(lengths))):
        own = sizes[sum(lengths[:dimension]) :][: lengths[dimension]]
        if own.count(None) > 1:
            raise error_at(op, "one dimension becomes several dynamic ones\ngive `output_shape`")
        if None in own:
            others = math.prod(size or 1 for size in own)
            dynamic.append(build.index(Affine.of(Extent(source, dimension)) // others))
    shape = build.static_array(sizes)
    return create(
        written_name(op),
        [source, *dynamic],
        [op.result.type],
        static_output_shape=shape,
        reassociation=groups,
    )


def _one_lane(op: ir.Operation) -> ir.Operation:
    count = 1 + (written_name(op) == "vector.insertelement")
    operands, given = list(op.operands)[:count], list(op.operands)[count:]
    indices = [resize(index, ir.IndexType.get()) for index in given]
    position = ir.DenseI64ArrayAttr.get([DYNAMIC] * len(indices))
    name = written_name(op).removesuffix("element")
    return create(name, [*operands, *indices], [op.result.type], static_position=position)


def _same_width(op: ir.Operation) -> ir.Operation:
    """From one float type to another of as many bits."""
    wide = create("arith.extf", list(op.operands), [with_element(op.result.type, ir.F32Type.get())])
    return create("arith.truncf", [wide.result], [op.result.type])


def _flushed(op: ir.Operation) -> ir.Operation:
    (value,) = op.operands
    if not isinstance(value.type, ir.FloatType):
        raise error_at(op, f"`{written_name(op)}` takes one float here\nuse it in a `linalg.map`")
    least = float(ml_dtypes.finfo(any_dtype_of(value.type)).smallest_normal)  # type: ignore[no-untyped-call]
    is_tiny = compare("olt", apply("math.absf", value), least)
    made = defining_op(select(is_tiny, apply("math.copysign", 0, value), value))
    assert made is not None
    return made


BUILDERS: dict[str, Callable[[ir.Operation], ir.Operation]] = {
    "arith.convertf": _same_width,
    "arith.flush_denormals": _flushed,
    **{f"linalg.{it}": _elementwise for it in ("elementwise", "elemwise_binary", "elemwise_unary")},
    **{f"{it}.expand_shape": _expand_shape for it in ("memref", "tensor")},
    **{f"vector.{it}element": _one_lane for it in ("extract", "insert")},
}
