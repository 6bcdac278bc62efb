import dataclasses

import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.outline import outline
from tests.support.transforming import refusal, transformed
from tilewright import pipeline
from tilewright.errors import VerificationError
from tilewright.protocol import CompileRequest
from tilewright.schedule.steps import skew

HEAT = example("pipelines/heat", N=12, INNER=10, STEPS=5)


def in_time(ops):
    return f"""!m = memref<9x9xf32>
    func.func @f(%a: !m, %b: !m) {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c3 = arith.constant 3 : index
      scf.for %t = %c0 to %c3 step %c1 {{
        {ops}
      }}
      return
    }}"""


def skewed(**keys):
    return [{"skew": {"match": "scf.for", **keys}}]


def test_slices_that_are_only_read_are_views():
    lines = outline(transformed(HEAT, ["bufferize"]).ir).splitlines()
    assert [line.split()[0] for line in lines[2:]] == [
        *("for", "memref.alloc", "linalg.generic", "linalg.copy")
    ]


@pytest.mark.parametrize(("sizes", "trips"), [([1], 2), ([3, 4], None), ([0, 1, 4], 1)])
def test_a_stencil_gives_the_same_in_skewed_tiles(sizes, trips):
    result = check(HEAT, skewed(sizes=sizes, trips=trips))
    assert outline(result.ir).count("for ") == sum(map(bool, sizes)) + 1 + ((trips or 1) > 1)


def test_tiles_can_be_vectorized_under_a_dynamic_number_of_trips():
    text = HEAT.replace("%start: !cube", "%start: !cube, %steps: index")
    text = text.replace("%steps = arith.constant 5 : index", "")
    steps = [*skewed(sizes=[1, 4], trips=2), "vectorize"]
    assert "linalg.generic" not in check(text, steps, inputs={1: {"value": 5}}).ir


def test_its_temporary_becomes_a_ring():
    assert "memref.alloc 4x10x16" in outline(transformed(HEAT, skewed(sizes=[1], trips=2)).ir)


def test_too_small_a_slope_would_be_caught(monkeypatch):
    def flatter(*arguments, plan=skew.plan_wavefront):
        front = plan(*arguments)
        return dataclasses.replace(front, slopes={0: front.slopes[0] - 1})

    monkeypatch.setattr(skew, "plan_wavefront", flatter)
    with pytest.raises(VerificationError):
        check(HEAT, skewed(sizes=[2]))


@pytest.mark.parametrize(
    ("ops", "message"),
    [
        (
            "linalg.transpose ins(%a : !m) outs(%b : !m) permutation = [1, 0]\n"
            "linalg.copy ins(%b : !m) outs(%a : !m)",
            "is transposed",
        ),
        (
            "linalg.matmul ins(%a, %a : !m, !m) outs(%b : !m)\n"
            "linalg.copy ins(%b : !m) outs(%a : !m)",
            "operand 1 of linalg.matmul at ir:7:9 does not follow loop 0",
        ),
        (
            "%x = memref.load %b[%c0, %c0] : !m\nlinalg.fill ins(%x : f32) outs(%b : !m)",
            "memref.load at ir:7:14 may touch what the loop writes",
        ),
    ],
)
def test_what_is_no_stencil_is_refused(ops, message):
    assert message in refusal(in_time(ops), skewed(sizes=[2])).message


def test_a_loop_is_tiled_and_its_blocks_are_skewed():
    result = check(HEAT, [{"tile": {"match": {"name": "time"}, "sizes": [2]}}])
    assert "for 0..5 by 2" in outline(result.ir)
    check(HEAT, [{"tile": {"match": "scf.for", "sizes": [2]}}, {"skew": {"sizes": [1]}}])


@pytest.mark.parametrize("steps", [0, 4, 5])
def test_two_buffers_take_turns_and_only_an_odd_trip_copies(steps):
    program = example("pipelines/heat", N=8, INNER=6, STEPS=steps)
    alternating = {"double_buffer": {"match": {"name": "time"}}}
    result = check(program, [alternating, {"skew": {"sizes": [1, 3], "interchange": [1, 0]}}])
    assert outline(result.ir).count("linalg.copy 6x6x6") == steps % 2


def test_a_loop_that_copies_nothing_back_has_no_second_buffer():
    program = in_time("linalg.copy ins(%b : !m) outs(%a : !m)")
    fault = refusal(program, [{"double_buffer": {"match": "scf.for"}}])
    assert "does not end by copying a temporary" in fault.message


def test_auto_tiles_a_large_stencil_in_time_and_advice_names_the_copy_otherwise():
    program = example("pipelines/heat", N=96, INNER=94, STEPS=16)
    result = transformed(program, "auto")
    assert [step.step for step in result.steps][1:3] == ["double_buffer", "skew"]
    assert transformed(program, result.strategy).ir == result.ir
    plain = "steps: [{tile: {match: {name: next}, sizes: [1, 1, 8]}}, vectorize]"
    request = CompileRequest(ir=program, strategy=plain, verify=False, benchmark=False)
    [advice] = [it for it in pipeline.compile(request).advice if it.kind == "copy"]
    assert "(%stored.copy)" in advice.message and "`double_buffer`" in advice.message
