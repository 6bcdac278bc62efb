import math

import numpy as np
import pytest
from iree.compiler.dialects import arith
from iree.compiler.dialects import math as math_dialect

from tests.support.evaluating import evaluate
from tilewright.errors import InputError
from tilewright.ir.types import DTYPES
from tilewright.verify.reference.interpreter import HANDLERS

NAN, INF = math.nan, math.inf
# The op, its operands' type, the operands and the result.
CASES = [
    ("arith.addi", "i8", (127, 1), -128),
    ("arith.addi", "i1", (1, 1), 0),
    ("arith.muli", "i64", (2**62, 6), -(2**63)),
    ("arith.divsi", "i32", (-7, 2), -3),
    ("arith.divui", "i8", (-1, 2), 127),
    ("arith.floordivsi", "i32", (-7, 2), -4),
    ("arith.ceildivsi", "i32", (-7, 2), -3),
    ("arith.ceildivsi", "i32", (-7, -2), 4),
    ("arith.ceildivui", "i64", (-1, 2), -(2**63)),
    ("arith.remsi", "i32", (-7, 2), -1),
    ("arith.remui", "i8", (-1, 10), 5),
    ("arith.maxui", "i16", (-1, 5), -1),
    ("arith.maxsi", "i1", (1, 0), 0),
    ("arith.shli", "i8", (65, 1), -126),
    ("arith.shrsi", "i8", (-128, 2), -32),
    ("arith.shrui", "i8", (-128, 2), 32),
    ("math.absi", "i8", (-128,), -128),
    ("math.ctlz", "i16", (5,), 13),
    ("math.ctlz", "i64", (0,), 64),
    ("math.cttz", "i8", (0,), 8),
    ("math.cttz", "i32", (-8,), 3),
    ("math.ctpop", "i8", (-1,), 8),
    ("math.ipowi", "i32", (-3, 3), -27),
    ("math.ipowi", "i32", (-1, -3), -1),
    ("math.ipowi", "i32", (2, -1), 0),
    ("arith.addf", "bf16", (256, 1), 256),
    ("arith.addf", "f16", (65504, 32), INF),
    ("arith.remf", "f32", (-7, 4), -3),
    ("arith.maximumf", "f32", (NAN, 1), NAN),
    ("arith.maxnumf", "f32", (NAN, 1), 1),
    ("arith.maximumf", "f32", (0.0, -0.0), 0.0),
    ("arith.minimumf", "f32", (0.0, -0.0), -0.0),
    ("math.round", "f32", (-2.5,), -3),
    ("math.round", "f64", (0.49999999999999994,), 0),
    ("math.roundeven", "f32", (2.5,), 2),
    ("math.fma", "f32", (1 + 2**-23, 1 - 2**-23, -1), -(2**-46)),
    ("math.rsqrt", "f32", (0.25,), 2),
    ("math.erf", "f64", (0.5,), math.erf(0.5)),
    ("math.atan2", "f64", (0, -1), math.pi),
]


def apply(op, type_, operands, result_type=None, suffix=""):
    names = [f"%x{n}" for n in range(len(operands))]
    result_type = result_type or type_
    text = f"""func.func @f({", ".join(f"{name}: {type_}" for name in names)}) -> {result_type} {{
      %y = {op} {", ".join(names)} : {type_}{suffix}
      return %y : {result_type}
    }}"""
    return evaluate(text, *(np.array(x).astype(DTYPES[type_]) for x in operands)).results[0]


@pytest.mark.parametrize(("op", "type_", "operands", "wanted"), CASES)
def test_edges(op, type_, operands, wanted):
    assert repr(apply(op, type_, operands)) == repr(np.array(wanted).astype(DTYPES[type_]))


@pytest.mark.parametrize(
    ("op", "source", "value", "target", "wanted"),
    [
        ("extsi", "i1", 1, "i8", -1),
        ("extui", "i8", -1, "i32", 255),
        ("trunci", "i32", 2, "i1", 0),
        ("uitofp", "i64", -1, "f32", 2.0**64),
        ("fptosi", "f32", -2.9, "i8", -2),
        ("fptoui", "f32", 200.5, "i8", -56),
        ("bitcast", "bf16", 1, "i16", 0x3F80),
    ],
)
def test_casts(op, source, value, target, wanted):
    assert apply(f"arith.{op}", source, [value], target, f" to {target}") == wanted


def test_every_float_predicate():
    outcomes = {"eq": "010", "gt": "001", "ge": "011", "lt": "100", "le": "110", "ne": "101"}
    table = {f"o{name}": f"{row}0" for name, row in outcomes.items()}
    table |= {f"u{name}": f"{row}1" for name, row in outcomes.items()}
    table |= {"false": "0000", "true": "1111", "ord": "1110", "uno": "0001"}
    for predicate, row in table.items():
        found = [apply(f"arith.cmpf {predicate},", "f32", (x, 1), "i1") for x in (0, 1, 2, NAN)]
        assert "".join(str(int(holds)) for holds in found) == row, predicate


def test_division_by_zero_is_a_fault():
    with pytest.raises(InputError, match=r"ir:2:.* arith.remsi divides by zero"):
        apply("arith.remsi", "i32", (1, 0))


def test_no_op_of_arith_or_math_is_forgotten():
    classes = [*vars(arith).values(), *vars(math_dialect).values()]
    names = {getattr(found, "OPERATION_NAME", None) for found in classes} - {None}
    # These two only make sense for 8-bit and 4-bit floats.
    assert names - HANDLERS.keys() == {"arith.scaling_extf", "arith.scaling_truncf"}
