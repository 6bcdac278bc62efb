"""The reference's StableHLO, against values worked out from the specification."""

import numpy as np
import pytest
from iree.compiler import ir

from tilewright.verify import reference
from tilewright.verify.reference.reading import DTYPES, FURTHER_DTYPES

NAN, INF = np.nan, np.inf
TYPES = DTYPES | FURTHER_DTYPES
ELEMENTS = {dtype: name for name, dtype in TYPES.items() if not name.startswith(("index", "si"))}
ADD = """({ ^bb0(%x: tensor<f32>, %y: tensor<f32>):
  %sum = stablehlo.add %x, %y : tensor<f32>
  stablehlo.return %sum : tensor<f32> })"""
BRANCHES = """({
  %first = stablehlo.constant dense<1.0> : tensor<f32>
  stablehlo.return %first : tensor<f32>
}, {
  %last = stablehlo.constant dense<2.0> : tensor<f32>
  stablehlo.return %last : tensor<f32>
})"""


def of(element, *values):
    return np.array(values).astype(TYPES[element])


def convolution(window, batch_groups):
    return f"""convolution(%a, %b) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0],
      window = {{{window}}}
      {{batch_group_count = {batch_groups} : i64, feature_group_count = 1 : i64}}"""


# The op, its operands and its result.
CASES = [
    ("divide %a, %b", [of("i8", -7, 7, -128), of("i8", 2, 0, -1)], of("i8", -3, -1, -128)),
    ("divide %a, %b", [of("ui4", 15, 9), of("ui4", 2, 0)], of("ui4", 7, 15)),
    ("remainder %a, %b", [of("i8", -7, 7), of("i8", 2, 0)], of("i8", -1, 7)),
    ("power %a, %b", [of("i8", -3, -1, 2, 0), of("i8", 3, -3, -1, 0)], of("i8", -27, -1, 0, 1)),
    ("power %a, %b", [of("f32", -2, 4), of("f32", 3, -0.5)], of("f32", -8, 0.5)),
    ("shift_left %a, %b", [of("i64", 3, 3), of("i64", 63, 64)], of("i64", -(2**63), 0)),
    ("shift_right_logical %a, %b", [of("i8", -128, -1), of("i8", 2, -1)], of("i8", 32, 0)),
    ("shift_right_arithmetic %a, %b", [of("i4", -8, -8), of("i4", 1, 7)], of("i4", -4, -1)),
    ("shift_right_arithmetic %a, %b", [of("ui8", 128, 64), of("ui8", 1, 9)], of("ui8", 192, 0)),
    (
        "compare LT, %a, %b, TOTALORDER",
        [of("f32", -0.0, INF, -1, -NAN), of("f32", 0, NAN, -2, -INF)],
        of("i1", 1, 1, 0, 1),
    ),
    ("convert %a", [of("complex<f32>", 1j, 2)], of("i1", 0, 1)),
    ("convert %a", [of("f32", -2.9, 127.5)], of("i8", -2, 127)),
    ("bitcast_convert %a", [of("f32", 1)], of("ui16", [0, 0x3F80])),
    ("bitcast_convert %a", [of("ui8", 0x1F)], of("i4", [-1, 1])),
    ("bitcast_convert %a", [of("i1", [1, 0, 1, 0, 0, 0, 0, 1])], of("ui8", 0x85)),
    ("slice %a [1:5:3]", [of("i8", 1, 2, 3, 4, 5)], of("i8", 2, 5)),
    (
        "pad %a, %b, low = [-1], high = [1], interior = [1]",
        [of("i8", 1, 2, 3), np.int8(9)],
        of("i8", 9, 2, 9, 3, 9),
    ),
    (
        "dynamic_update_slice %a, %b, %c",
        [of("i8", 1, 2, 3), of("i8", 8, 9), np.uint8(200)],
        of("i8", 1, 8, 9),
    ),
    ("fft %a, type = RFFT, length = [4]", [of("f32", 1, 2, 0, 0)], np.complex64([3, 1 - 2j, -1])),
    (
        convolution("reverse = [true]", 1),
        [of("f32", [[1, 2, 3]]), of("f32", [[1, 10]])],
        of("f32", [[12, 23]]),
    ),
    (
        convolution("", 2),
        [of("f32", [[1, 2]], [[3, 4]]), of("f32", [[10]], [[100]])],
        of("f32", [[10, 20], [300, 400]]),
    ),
    (
        f""""stablehlo.reduce_window"(%a, %b) <{{window_dimensions = array<i64: 2>,
          window_dilations = array<i64: 2>, padding = dense<[[2, -1]]> : tensor<1x2xi64>}}>
          {ADD}""",
        [of("f32", 1, 2, 4, 8), np.float32(0)],
        of("f32", 1, 2, 5),
    ),
    (f'"stablehlo.case"(%a) {BRANCHES}', [np.int32(-1)], np.float32(2)),
    (f'"stablehlo.if"(%a) {BRANCHES}', [np.True_], np.float32(1)),
]


def type_of(array):
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{ELEMENTS[array.dtype]}>"


@pytest.fixture(scope="module")
def context():
    return ir.Context(load_on_create_dialects=[])


def evaluate(context, op, operands, like):
    op = op if op.startswith('"') else f"stablehlo.{op}"
    types, result = list(map(type_of, operands)), type_of(like)
    parameters = ", ".join(f"%{name}: {type_}" for name, type_ in zip("abc", types, strict=False))
    text = f"""func.func @f({parameters}) -> {result} {{
      %result = {op} : ({", ".join(types)}) -> {result}
      return %result : {result}
    }}"""
    module = ir.Module.parse(text, context)
    arrays = list(map(np.asarray, operands))
    return reference.evaluate(module, module.body.operations[0].operation, arrays)


@pytest.mark.parametrize(
    ("op", "operands", "wanted"), CASES, ids=[case[0].split()[0] for case in CASES]
)
def test_edges(context, op, operands, wanted):
    run = evaluate(context, op, operands, wanted)
    (found,) = run.results
    assert (found.tolist(), found.dtype) == (wanted.tolist(), wanted.dtype)
    assert run.unknowns.of(found) is None


def test_a_power_that_overflows_is_left_open(context):
    bases = of("ui8", 3, 1, 0)
    run = evaluate(context, "power %a, %b", [bases, of("ui8", 200, 200, 200)], bases)
    (found,) = run.results
    assert found[1:].tolist() == [1, 0]
    assert run.unknowns.of(found).astype(bool).tolist() == [True, False, False]
