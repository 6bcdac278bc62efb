"""StableHLO's `fft`. The passes know only real rows whose length is a power of two.

They would also transform just the last of several axes. So all else is built from real rows.
"""

import math
import re

from iree.compiler import ir

from tilewright.frontends.expansion.retyping import with_element
from tilewright.frontends.importing import hlo, passes
from tilewright.ir.build import integer_attribute
from tilewright.ir.edit import integers, replace
from tilewright.ir.types import element_type, is_float

# Other rows are multiplied by a matrix, whose size is the square of their length.
LONGEST_BY_MATRIX = 4096

# The real and the imaginary part.
Parts = tuple[ir.Value, ir.Value]


def by_rows(op: ir.Operation) -> None:
    source, lengths = op.operands[0], integers(op, "fft_length")
    kind = re.findall(r"\w+", str(op.attributes["fft_type"]))[-1]
    if not hlo.is_static(source) or 0 in hlo.shape(source):
        return
    if kind == "RFFT" and len(lengths) == 1 and _is_known(source):
        return
    rank = len(hlo.shape(source))
    outer_axes = range(rank - len(lengths), rank - 1)
    if kind == "RFFT":
        real, imaginary = (_columns(it, 0, lengths[-1] // 2 + 1) for it in _of_real_rows(source))
    else:
        real, imaginary = _parts(source)
    # With the two parts exchanged before and after, a transform is its own inverse but for a scale.
    is_inverse = kind.startswith("I")
    parts = (imaginary, real) if is_inverse else (real, imaginary)
    for axis in outer_axes:
        parts = _along(parts, axis)
    if kind == "IRFFT":
        parts = _mirrored((parts[1], parts[0]), lengths[-1])[::-1]
    if kind != "RFFT":
        parts = _along(parts, rank - 1)
    if is_inverse:
        count = hlo.filled_like(parts[0], math.prod(lengths))
        parts = hlo.apply("divide", parts[1], count), hlo.apply("divide", parts[0], count)
    replace(
        op, [parts[0] if is_float(op.result.type) else hlo.made("complex", parts, op.result.type)]
    )


def _is_known(rows: ir.Value) -> bool:
    length = hlo.shape(rows)[-1]
    return length > 1 and length.bit_count() == 1 and str(element_type(rows.type)) == "f32"


def _parts(numbers: ir.Value) -> Parts:
    type_ = with_element(numbers.type, ir.ComplexType(element_type(numbers.type)).element_type)
    return hlo.made("real", [numbers], type_), hlo.made("imag", [numbers], type_)


def _along(parts: Parts, axis: int) -> Parts:
    order = list(range(len(hlo.shape(parts[0]))))
    order[axis], order[-1] = order[-1], order[axis]
    (a, b), (c, d) = (_of_real_rows(hlo.transpose(part, order)) for part in parts)
    real, imaginary = hlo.apply("subtract", a, d), hlo.apply("add", b, c)
    return hlo.transpose(real, order), hlo.transpose(imaginary, order)


def _of_real_rows(rows: ir.Value) -> Parts:
    *others, length = hlo.shape(rows)
    if not _is_known(rows):
        return _by_matrix(rows)
    element = ir.ComplexType.get(element_type(rows.type))
    half = hlo.made(
        "fft",
        [rows],
        ir.RankedTensorType.get([*others, length // 2 + 1], element),
        fft_type=ir.Attribute.parse("#stablehlo<fft_type RFFT>"),
        fft_length=hlo.array([length]),
    )
    return _mirrored(_parts(half), length)


def _by_matrix(rows: ir.Value) -> Parts:
    *others, length = hlo.shape(rows)
    if length > LONGEST_BY_MATRIX:
        raise passes.PassError(f"a length above {LONGEST_BY_MATRIX} must be a power of two, in f32")
    products = hlo.apply("multiply", *(hlo.iota([length, length], axis) for axis in (0, 1)))
    steps = hlo.apply("remainder", products, hlo.filled_like(products, length))
    steps = hlo.convert(steps, ir.F64Type.get())
    angles = hlo.apply("multiply", steps, hlo.filled_like(steps, -math.tau / length))
    numbers = ir.Attribute.parse(
        f"#stablehlo.dot<lhs_contracting_dimensions = [{len(others)}],"
        " rhs_contracting_dimensions = [0]>"
    )

    def times(wave: str) -> ir.Value:
        matrix = hlo.convert(hlo.apply(wave, angles), element_type(rows.type))
        return hlo.made("dot_general", [rows, matrix], rows.type, dot_dimension_numbers=numbers)

    return times("cosine"), times("sine")


def _mirrored(half: Parts, length: int) -> Parts:
    """A real row's whole spectrum, whose second half is the conjugate of the first."""
    *others, known = hlo.shape(half[0])
    if known == length:
        return half
    axis, whole = len(others), hlo.with_shape(half[0], [*others, length])
    real, imaginary = (hlo.reverse(_columns(it, 1, length - known + 1), [axis]) for it in half)

    def joined(*both: ir.Value) -> ir.Value:
        return hlo.made("concatenate", both, whole, dimension=integer_attribute(axis))

    return joined(half[0], real), joined(half[1], hlo.apply("negate", imaginary))


def _columns(rows: ir.Value, start: int, stop: int) -> ir.Value:
    others = hlo.shape(rows)[:-1]
    return hlo.made(
        "slice",
        [rows],
        hlo.with_shape(rows, [*others, stop - start]),
        start_indices=hlo.array([*[0] * len(others), start]),
        limit_indices=hlo.array([*others, stop]),
        strides=hlo.array([1] * (len(others) + 1)),
    )
