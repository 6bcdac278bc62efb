import re

import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import refusal, remarks, transformed

EVERYWHERE = {"fuse_elementwise": {"match": {"interface": "linalg"}, "optional": True}}
FOLD = {"fold": {"match": {"interface": "contraction"}, "optional": True}}
T, ROW, M = "tensor<4x4xf32>", "tensor<4xf32>", "memref<4x4xf32>"


def fuse(name):
    return [{"fuse_elementwise": {"match": {"op": f"linalg.{name}", "nth": 0}}}]


def op(result, name, *inputs, out="e", kind=T):
    values, types = ", ".join(f"%{value}" for value in inputs), ", ".join([kind] * len(inputs))
    text = f"linalg.{name} ins({values} : {types}) outs(%{out} : {kind})"
    return f"%{result} = {text} -> {kind}" if result else text


def on_tensors(*lines, result=T):
    start = f"func.func @f(%a: {T}, %b: {T}, %v: {ROW}) -> {result} {{\n%e = tensor.empty() : {T}"
    return "\n".join([start, *lines, f"return %r : {result} }}"])


def on_buffers(*steps):
    lines = [op(None, name, *inputs, out=out, kind=M) for name, inputs, out in steps]
    start = f"func.func @f(%a: {M}, %b: {M}, %c: {M}) {{\n%t = memref.alloc() : {M}"
    return "\n".join([start, *lines, "return }"])


def structured_ops(result):
    return re.findall(r"linalg\.(?!yield|index)(\w+)", result.ir)


def row_sum(value):
    return (
        f"%r = linalg.reduce {{ arith.addf }} ins(%{value} : {T}) outs(%v : {ROW}) dimensions = [1]"
    )


def test_batch_norm_becomes_one_op_whose_root_is_taken_once_per_channel():
    ir = transformed(example("pytorch/conv_block"), [EVERYWHERE]).ir
    per_channel, per_element = ir.split("linalg.generic")[1:]
    assert "math.sqrt" in per_channel
    assert "outs(%2 : tensor<32xf32>)" in per_channel
    assert re.findall(r"arith\.(\w+)", per_element) == [
        "subf",
        "mulf",
        "mulf",
        "addf",
        "cmpf",
        "select",
    ]


def test_the_transformer():
    result = check(example("pytorch/transformer_block"), [FOLD, EVERYWHERE])
    assert "linalg.transpose" not in result.ir
    assert [result.ir.count(f"math.{name}") for name in ("exp", "erf", "rsqrt")] == [1, 1, 2]
    assert "xi64>" not in result.ir, "the positions of the maxima are not needed"
    assert "tensor<2x128x64xf64>" not in result.ir
    (gelu,) = [part for part in result.ir.split("linalg.generic") if "math.erf" in part]
    assert "tensor<256x256xf32>, tensor<256xf32>" in gelu.splitlines()[0]


def test_indices_follow_a_transposed_read():
    ramp = f"""%p = linalg.generic {{indexing_maps = [affine_map<(i, j) -> (j, i)>],
        iterator_types = ["parallel", "parallel"]}} outs(%a : {T}) {{
      ^bb0(%old: f32):
        %i = linalg.index 0 : index
        %whole = arith.index_cast %i : index to i32
        %real = arith.sitofp %whole : i32 to f32
        %new = arith.addf %real, %old : f32
        linalg.yield %new : f32
    }} -> {T}"""
    result = check(on_tensors(ramp, op("r", "mul", "p", "b", out="p")), fuse("generic"))
    assert structured_ops(result) == ["generic"]


def test_a_broadcast_goes_into_the_sum_along_it():
    spread = f"%p = linalg.broadcast ins(%v : {ROW}) outs(%e : {T}) dimensions = [1]"
    result = check(on_tensors(spread, row_sum("p"), result=ROW), fuse("broadcast"))
    assert structured_ops(result) == ["generic"]


def test_a_chain_goes_into_a_sum_of_its_products():
    lines = op("p", "negf", "a"), op("q", "mul", "p", "b"), row_sum("q")
    assert structured_ops(check(on_tensors(*lines, result=ROW), [EVERYWHERE])) == ["generic"]


def test_a_collapse_of_the_result_is_passed():
    flat = "tensor<16xf32>"
    collapse = f"%q = tensor.collapse_shape %p [[0, 1]] : {T} into {flat}"
    last = f"%f = tensor.empty() : {flat}", op("r", "abs", "q", out="f", kind=flat)
    result = check(on_tensors(op("p", "sub", "a", "b"), collapse, *last, result=flat), fuse("sub"))
    assert structured_ops(result) == ["generic"]
    assert "collapsed shape" in remarks(result)


def test_a_cheap_op_also_stays_for_a_contraction():
    lines = op("p", "negf", "a"), op("q", "abs", "p"), op("r", "matmul", "p", "q", out="b")
    result = check(on_tensors(*lines), fuse("negf"))
    assert structured_ops(result) == ["negf", "generic", "matmul"]
    assert "also stays" in remarks(result)


def test_a_long_chain_is_cut():
    names = ["a", *(f"v{n}" for n in range(299)), "r"]
    lines = [op(names[n + 1], "add", names[n], "b") for n in range(300)]
    assert structured_ops(transformed(on_tensors(*lines), [EVERYWHERE])) == ["generic"] * 2


@pytest.mark.parametrize(
    ("lines", "reason"),
    [
        ([op("r", "exp", "a")], "its result goes to a func.return"),
        ([op("p", "exp", "a"), op("r", "matmul", "p", "a", out="b")], "is a contraction"),
        ([op("p", "exp", "a"), op("q", "abs", "p"), op("r", "add", "p", "q")], "several users"),
    ],
)
def test_refusals(lines, reason):
    assert reason in refusal(on_tensors(*lines), fuse("exp")).message


@pytest.mark.parametrize(
    "steps",
    [
        [("sub", "ab", "t"), ("mul", "ta", "c")],
        [("sub", "ab", "c"), ("mul", "ca", "c")],
        [("sub", "ab", "a"), ("mul", "aa", "a")],
    ],
)
def test_on_buffers_a_temporary_or_an_overwritten_output_goes(steps):
    assert structured_ops(check(on_buffers(*steps), fuse("sub"))) == ["generic"]


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ([("sub", "ab", "c"), ("mul", "ca", "b")], "other ops may need its output"),
        ([("sub", "ab", "t"), ("abs", "t", "c"), ("abs", "t", "b")], "other ops may need"),
        ([("sub", "ab", "t"), ("abs", "c", "a"), ("abs", "t", "c")], "in between may overwrite"),
    ],
)
def test_on_buffers_what_others_need_stays(steps, reason):
    assert reason in refusal(on_buffers(*steps), fuse("sub")).message
