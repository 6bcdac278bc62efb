"""Forms of TOSA's ops that the passes get wrong or refuse."""

from collections.abc import Callable

from iree.compiler import ir

from tilewright.frontends.expansion import scalars
from tilewright.frontends.expansion.scalars import Values, apply, compare, integer, resize, select
from tilewright.frontends.importing import passes, tosa_extremes, tosa_scaling
from tilewright.ir import build, storage
from tilewright.ir.constants import to_numpy
from tilewright.ir.edit import before, defining_op, enclosing_function, integers, replace, walk
from tilewright.ir.entry import function_type
from tilewright.ir.types import element_type, is_float, shape_of


def correct(module: ir.Module) -> None:
    with module.context:
        for op in [op for op in walk(module.operation) if op.name in CORRECTIONS]:
            # An op of ours would stop their inference. A wrong op is worse than a refused one.
            if not _is_wrong_as_it_is(op) and _has_shapes_to_infer(op):
                continue
            if tosa_extremes.ignores_nan(op):
                _require_ranks(op.operands[0])
            with before(op):
                if (result := CORRECTIONS[op.name](op)) is not None:
                    replace(op, [storage.cast(result, op.result.type)])


def _is_wrong_as_it_is(op: ir.Operation) -> bool:
    return op.name in ("tosa.cast", "tosa.mul", "tosa.resize") or tosa_extremes.ignores_nan(op)


def _require_ranks(*tensors: ir.Value) -> None:
    if any(isinstance(it.type, ir.UnrankedTensorType) for it in tensors):
        raise passes.PassError("the rank of its input must be written")


def _has_shapes_to_infer(op: ir.Operation) -> bool:
    own = [op.operands[0].type, op.result.type]
    if any(isinstance(it.type, ir.UnrankedTensorType) for it in (*op.operands, op.result)):
        return True
    given = function_type(enclosing_function(op)).inputs
    return any(map(_is_dynamic, own)) and not any(map(_is_dynamic, given))


def _is_dynamic(type_: ir.Type) -> bool:
    return isinstance(type_, ir.ShapedType) and not type_.has_static_shape


def _literal(value: ir.Value) -> ir.DenseElementsAttr | None:
    op = defining_op(value)
    values = op.attributes["values"] if op and op.name.startswith("tosa.const") else None
    return values if isinstance(values, ir.DenseElementsAttr) else None


def _product_with_zero(op: ir.Operation) -> ir.Value | None:
    """It would be folded to zero, even for NaN and infinity."""
    factors = [op.operands[0], op.operands[1]]
    if not is_float(op.result.type) or not any(map(_is_all_zeros, factors)):
        return None
    _require_ranks(*factors)
    return scalars.elementwise(
        factors, element_type(op.result.type), lambda *it: apply("mulf", *it)
    )


def _is_all_zeros(tensor: ir.Value) -> bool:
    values = _literal(tensor)
    return values is not None and values.is_splat and not to_numpy(values).any()


def _flags_of_floats(op: ir.Operation) -> ir.Value | None:
    """A constant would be rounded first, so that 0.3 is false."""
    if not is_float(op.operands[0].type) or element_type(op.result.type) != integer(1):
        return None
    _require_ranks(op.operands[0])
    return scalars.elementwise([op.operands[0]], integer(1), lambda it: compare("une", it, 0))


def _bilinear_integers(op: ir.Operation) -> ir.Value | None:
    """Before the first row or column they would be extrapolated."""
    image, *shapes = op.operands
    if is_float(image.type) or "BILINEAR" not in str(op.attributes["mode"]):
        return None
    _require_ranks(image)
    literals = [it for it in map(_literal, shapes) if it is not None]
    if len(literals) != len(shapes):
        return None
    scale, offset, border = (to_numpy(it).tolist() for it in literals)
    batch, *sizes, channels = storage.sizes_of(image)
    wide = element_type(op.result.type)

    def taps(axis: int, place: ir.Value) -> list[tuple[ir.Value, ir.Value]]:
        """The two neighbours along an axis, each with its weight."""
        unit, step = scale[2 * axis : 2 * axis + 2]
        # An offset reaches back by one element at most, so from there nothing is negative.
        position = apply("addi", apply("muli", place, step), offset[axis] + unit)
        after, weight = apply("divui", position, unit), resize(apply("remui", position, unit), wide)
        last = build.index(sizes[axis] - 1)
        neighbours = apply("maxsi", apply("subi", after, 1), 0), after
        weights = apply("subi", unit, weight), weight
        return [
            (apply("minsi", it, last), own) for it, own in zip(neighbours, weights, strict=True)
        ]

    def element(at: Values) -> Values:
        total, columns = build.constant(0, wide), taps(1, at[2])
        for row, row_weight in taps(0, at[1]):
            for column, column_weight in columns:
                value = resize(scalars.extract(image, [at[0], row, column, at[3]]), wide)
                weight = apply("muli", row_weight, column_weight)
                total = apply("addi", total, apply("muli", value, weight))
        return [total]

    resized = [
        ((size - 1) * scale[2 * axis] - offset[axis] + border[axis]) // scale[2 * axis + 1] + 1
        for axis, size in enumerate(sizes)
    ]
    return scalars.generated([batch, *resized, channels], [wide], element)[0]


def _pad_first(op: ir.Operation) -> None:
    """The passes fail on a padded depthwise convolution whose window is one element."""
    top, bottom, left, right = integers(op, "pad")
    if shape_of(op.operands[1].type)[:2] == [1, 1] and any((top, bottom, left, right)):
        margins = [(0, 0), (top, bottom), (left, right), (0, 0)]
        op.operands[0] = storage.pad(op.operands[0], margins, _input_zero(op))
        op.attributes["pad"] = ir.DenseI64ArrayAttr.get([0] * 4)


def _spread_the_input(op: ir.Operation) -> None:
    """The passes refuse what they make of a transposed convolution with strides."""
    image, strides = op.operands[0], [1, *integers(op, "stride"), 1]
    if set(strides) == {1}:
        return
    zero, sizes = _input_zero(op), storage.sizes_of(image)

    def element(at: Values) -> Values:
        own = [apply("divui", *pair) for pair in zip(at, strides, strict=True)]
        rest = apply("ori", *(apply("remui", at[axis], strides[axis]) for axis in (1, 2)))
        return [select(compare("eq", rest, 0), scalars.extract(image, own), zero)]

    spread = [(size - 1) * stride + 1 for size, stride in zip(sizes, strides, strict=True)]
    op.operands[0] = scalars.generated(spread, [zero.type], element)[0]
    op.attributes["stride"] = ir.DenseI64ArrayAttr.get([1, 1])


def _input_zero(convolution: ir.Operation) -> ir.Value:
    point = convolution.operands[3]
    if (known := _literal(point)) is not None:
        return build.constant(to_numpy(known).item(), element_type(point.type))
    return scalars.extract(point, [build.index(0)])


# Each gives what replaces the op's result, or None if the op stays.
CORRECTIONS: dict[str, Callable[[ir.Operation], ir.Value | None]] = {
    "tosa.argmax": tosa_extremes.place_of_largest,
    "tosa.cast": _flags_of_floats,
    "tosa.depthwise_conv2d": _pad_first,
    "tosa.max_pool2d": tosa_extremes.pooled,
    "tosa.mul": _product_with_zero,
    "tosa.reduce_max": tosa_extremes.reduced,
    "tosa.reduce_min": tosa_extremes.reduced,
    "tosa.rescale": tosa_scaling.rescaled,
    "tosa.resize": _bilinear_integers,
    "tosa.transpose_conv2d": _spread_the_input,
}
