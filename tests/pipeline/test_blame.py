"""Faults are injected into a step, to show that verification catches them and names the step."""

import dataclasses

import pytest
from iree.compiler import ir

from tests.support.checking import check
from tilewright.errors import VerificationError
from tilewright.ir.edit import ancestors, before, create, defining_op
from tilewright.schedule.steps.table import PATTERNS

PROGRAM = """
!slice = memref<8x8xf32, strided<[16, 1]>>
func.func @f(%a: memref<8x8xf32>, %b: memref<8x8xf32>, %whole: memref<8x16xf32>) {
  %c = memref.subview %whole[0, 0] [8, 8] [1, 1] : memref<8x16xf32> to !slice
  linalg.matmul ins(%a, %b : memref<8x8xf32>, memref<8x8xf32>) outs(%c : !slice)
  return
}"""
STRATEGY = """steps:
  - mark: {mark: first}
  - tile: {sizes: [2, 2, 2]}
  - generalize
  - vectorize
"""


def index(op, value):
    with before(op):
        attribute = ir.IntegerAttr.get(ir.IndexType.get(), value)
        return create("arith.constant", [], [ir.IndexType.get()], value=attribute).result


def drop_an_iteration(op):
    loop = next(ancestors(op))
    loop.operands[1] = index(loop, 6)


def swap_operands(op):
    op.operands[0], op.operands[1] = op.operands[1], op.operands[0]


def write_outside_the_slice(op):
    """Everything inside the slice stays right."""
    whole = op.operands[2]
    while view := defining_op(whole):
        whole = view.operands[0]
    row, column = index(op, 7), index(op, 8)
    with before(op):
        one = ir.FloatAttr.get(ir.F32Type.get(), 1)
        value = create("arith.constant", [], [ir.F32Type.get()], value=one).result
        create("memref.store", [value, whole, row, column])


def test_the_strategy_is_right_without_a_fault():
    assert check(PROGRAM, STRATEGY).verification.max_abs_error < 1e-5


@pytest.mark.parametrize(
    ("kind", "fault", "step", "symptom"),
    [
        ("tile", drop_an_iteration, "step 2 (tile, line 3", "64 of 128 elements"),
        ("tile", swap_operands, "step 2 (tile, line 3", "64 of 128 elements"),
        ("generalize", write_outside_the_slice, "step 3 (generalize, line 4", "is 1.0 at [7, 8]"),
    ],
)
def test_a_fault_is_caught_and_pinned_to_its_step(monkeypatch, kind, fault, step, symptom):
    pattern = PATTERNS[kind]

    def faulty(*arguments):
        produced = pattern.rewrite(*arguments)
        fault(produced[0])
        return produced

    monkeypatch.setitem(PATTERNS, kind, dataclasses.replace(pattern, rewrite=faulty))
    with pytest.raises(VerificationError) as raised:
        check(PROGRAM, STRATEGY)
    assert symptom in str(raised.value)
    assert f"the result first changed with {step}" in str(raised.value)
