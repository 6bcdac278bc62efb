"""Forms of StableHLO's ops that the passes get wrong, written in forms that they get right."""

import re
from collections.abc import Callable

from iree.compiler import ir

from tilewright.frontends.expansion.complex_numbers import is_complex
from tilewright.frontends.expansion.scalars import elementwise, extract, integer
from tilewright.frontends.importing import fourier, hlo, windows
from tilewright.ir.build import integer_attribute
from tilewright.ir.edit import before, create, integers, replace, walk
from tilewright.ir.storage import cast
from tilewright.ir.types import element_type, is_float, shape_of

# Beyond any tensor's end, and still so when a slice's size is added.
FARTHEST_INDEX = 1 << 62

Correction = Callable[[ir.Operation], None]


def correct(module: ir.Module) -> None:
    with module.context:
        # Inner ops go first, since a correction may erase an op with its body.
        for op in reversed([op for op in walk(module.operation) if op.name in CORRECTIONS]):
            with before(op):
                for correction in CORRECTIONS[op.name]:
                    correction(op)


def _reverse_the_filter(op: ir.Operation) -> None:
    """A depthwise convolution would ignore `reverse`."""
    if "window_reversal" not in op.attributes:
        return
    is_reversed = ir.DenseBoolArrayAttr(op.attributes["window_reversal"])
    layout = re.findall(r"\[([^\]]*)\]", str(op.attributes["dimension_numbers"]))[1].split(", ")
    axes = [layout.index(str(number)) for number, flag in enumerate(is_reversed) if flag]
    del op.attributes["window_reversal"]
    if axes:
        op.operands[1] = hlo.reverse(op.operands[1], axes)


def _widen_unsigned_factors(op: ir.Operation) -> None:
    """They would be extended by their top bit."""
    factors, element = (op.operands[0], op.operands[1]), element_type(op.result.type)
    if any(map(_has_no_sign, factors)):
        for number, factor in enumerate(factors):
            op.operands[number] = _hidden(hlo.convert(factor, element))


def _hide_conversion(op: ir.Operation) -> None:
    """A product would take the conversion in, and then add a sign or keep a fraction."""
    cuts_fraction = is_float(op.operands[0].type) and not is_float(op.result.type)
    if (cuts_fraction or _has_no_sign(op.operands[0])) and hlo.shape(op.result):
        replace(op, [_hidden(hlo.made("convert", list(op.operands), op.result.type))])


def _hide_factors(op: ir.Operation) -> None:
    """A convolution would take in one factor's conversion, and then find the types unequal."""
    for number in (0, 1):
        op.operands[number] = _hidden(op.operands[number])


def _hidden(tensor: ir.Value) -> ir.Value:
    """The passes cannot see how it was made. The barrier is removed after them."""
    return hlo.apply("optimization_barrier", tensor)


def _has_no_sign(tensor: ir.Value) -> bool:
    return hlo.is_unsigned(tensor) or element_type(tensor.type) == integer(1)


def _reverse_without_a_sign(op: ir.Operation) -> None:
    if hlo.is_unsigned(op.result):
        replace(op, [hlo.reverse(op.operands[0], integers(op, "dimensions"))])


def _keep_powers_of_zero(op: ir.Operation) -> None:
    """Only an exponent's low six bits are read, so 0 to the 64th would be 1."""
    base, exponent = op.operands
    if not isinstance(element_type(base.type), ir.IntegerType):
        return
    zero = hlo.apply("xor", base, base)
    zero_or_one = hlo.convert(hlo.compare("NE", exponent, zero), element_type(exponent.type))
    op.operands[1] = hlo.apply("select", hlo.compare("NE", base, zero), exponent, zero_or_one)


def _signed_indices(numbers: Callable[[ir.Operation], range]) -> Correction:
    """Unsigned indices would be read as signed ones. `numbers` says which operands they are."""

    def convert(op: ir.Operation) -> None:
        for number in numbers(op):
            if hlo.is_unsigned(op.operands[number]):
                op.operands[number] = _as_i64(op.operands[number])

    return convert


def _as_i64(indices: ir.Value) -> ir.Value:
    if str(element_type(indices.type)) == "ui64":
        value = ir.Attribute.parse(f"dense<{FARTHEST_INDEX}> : tensor<ui64>")
        farthest = hlo.made("constant", [], value.type, value=value)
        indices = hlo.made("chlo.broadcast_minimum", [indices, farthest], indices.type)
    return hlo.convert(indices, integer(64))


def _clamp_row_numbers(op: ir.Operation) -> None:
    """A gather of whole rows would not clamp its indices, as the other gathers do."""
    table, sizes = op.operands[0], integers(op, "slice_sizes")
    if hlo.field(op.attributes["dimension_numbers"], "start_index_map") != [0]:
        return
    indices, first = hlo.convert(op.operands[1], integer(64)), hlo.constant(0, integer(64))
    if (count := shape_of(table.type)[0]) is not None:
        rows = hlo.constant(count, integer(64))
    else:
        number = ir.RankedTensorType.get([], integer(32))
        rows = hlo.made("get_dimension_size", [table], number, dimension=integer_attribute(0))
    last = hlo.apply(
        "subtract", hlo.convert(rows, integer(64)), hlo.constant(sizes[0], integer(64))
    )
    op.operands[1] = hlo.made("clamp", [first, indices, last], indices.type)


def _in_range(name: str) -> Correction:
    """The passes would square the parts of a complex number, which overflows. `name` does not."""

    def rewrite(op: ir.Operation) -> None:
        if not is_complex(op.operands[0].type):
            return
        element = element_type(op.result.type)

        def compute(*numbers: ir.Value) -> ir.Value:
            return create(name, numbers, [element]).result

        if hlo.shape(op.result):
            result = cast(elementwise(list(op.operands), element, compute), op.result.type)
        else:  # It may be in the body of a reduction, which can hold no linalg op.
            number = compute(*(extract(operand, []) for operand in op.operands))
            result = hlo.made("tensor.from_elements", [number], op.result.type)
        replace(op, [result])

    return rewrite


def _call_the_decomposition(op: ir.Operation) -> None:
    """The passes do not know the op, which `jax.export` writes for `erf` and others."""
    callee = op.attributes["decomposition"]
    replace(op, list(create("func.call", op.operands, op.results.types, callee=callee).results))


CORRECTIONS: dict[str, list[Correction]] = {
    "stablehlo.abs": [_in_range("complex.abs")],
    "stablehlo.composite": [_call_the_decomposition],
    "stablehlo.convert": [_hide_conversion],
    "stablehlo.convolution": [_reverse_the_filter, _widen_unsigned_factors, _hide_factors],
    "stablehlo.divide": [_in_range("complex.div")],
    "stablehlo.dot": [_widen_unsigned_factors],
    "stablehlo.dot_general": [_widen_unsigned_factors],
    "stablehlo.dynamic_conv": [_widen_unsigned_factors],
    "stablehlo.dynamic_slice": [_signed_indices(lambda op: range(1, len(op.operands)))],
    "stablehlo.dynamic_update_slice": [_signed_indices(lambda op: range(2, len(op.operands)))],
    "stablehlo.einsum": [_widen_unsigned_factors],
    "stablehlo.fft": [fourier.by_rows],
    "stablehlo.gather": [_signed_indices(lambda op: range(1, 2)), _clamp_row_numbers],
    "stablehlo.power": [_keep_powers_of_zero],
    "stablehlo.reduce_window": [windows.tell_scans_apart],
    "stablehlo.reverse": [_reverse_without_a_sign],
    "stablehlo.scatter": [_signed_indices(lambda op: range(len(op.results), len(op.results) + 1))],
    "stablehlo.select_and_scatter": [windows.select_then_scatter],
}
