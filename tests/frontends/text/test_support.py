"""What is refused: each message names the op, and stands at its line."""

import pytest

from tests.support.reading import fault, function, printed
from tests.support.transforming import generic, matmul, transformed

SPARSE = "#sparse_tensor.encoding<{map = (i) -> (i : compressed)}>"
REFUSED = [
    ("linalg.matmull ins(%a)", "unknown op `linalg.matmull`", "did you mean `linalg.matmul`?"),
    ("%a = torch.aten.relu %b", "unknown op `torch.aten.relu`", "linalg-on-tensors"),
    ('%a = "my.op"() : () -> f32', "`my.op`", "lower it to the dialects"),
    ("%a = gpu.thread_id x", "`gpu.thread_id` is not supported", "lower it"),
    ("%a = vector.vscale", "`vector.vscale` is not supported", "fixed size"),
    ("%a = arith.constant dense<0.0> : vector<[4]xf32>", "`arith.constant`", "scalable"),
    ("%a = tensor.empty() : tensor<4xf32, 1>", "`tensor.empty`", "encodings"),
    (f"%a = tensor.empty() : tensor<4xf32, {SPARSE}>", "sparse", "dense"),
    ("%a = memref.alloc() : memref<4xcomplex<i8>>", "`memref.alloc`", "the scalar types are"),
    ("%a = arith.constant 1 : i7", "`i7` is not supported", "the scalar types are"),
    ("%a = memref.alloc() : memref<4xvector<4xf32>>", "`memref.alloc`", "must be scalars"),
    (
        "%a = memref.alloc() : memref<8xf32, affine_map<(i) -> (i mod 4)>>",
        "`memref.alloc`",
        "strides",
    ),
    ("%a = arith.constant sparse<[[0]], [1.0]> : tensor<4xf32>", "`arith.constant`", "sparse"),
    ("%a = arith.constant dense<0> : vector<200x200xi8>", "elements", "MAX_VECTOR_ELEMENTS"),
    ("%a = memref.alloc() : memref<99999x99999xf32>", "bytes", "MAX_BUFFER_BYTES"),
    (f"%a = memref.alloc() : memref<{'1x' * 33}f32>", "dimensions", "limit of 32"),
    (f"%a = arith.constant dense<{'[' * 9999}", "nest deeper", "MAX_NESTING"),
    (f"%a = affine.apply affine_map<(i) -> ({'-' * 99999}i)>(%b)", "operators", "limit of 200"),
]


ELEMENTWISE = "linalg.elementwise kind=#linalg.elementwise_kind"
# MLIR's own parser crashes on most of these.
SLIPS = [
    ("linalg.transpose ins(%m : !m) outs(%m : !m) permutation = [1 0]", "list of numbers"),
    ("linalg.broadcast ins(%m : !m) outs(%m : !m) dimensions = 1", "list of numbers"),
    ("linalg.map { arith.addf } ins(%m, %s : !m, f32) outs(%m : !m)", "are memrefs or tensors"),
    ("linalg.matmul indexing_maps = [] ins(%m, %m : !m, !m) outs(%m : !m)", "for each operand"),
    ('linalg.generic {iterator_types = ["parallel", 1]}', 'lists "parallel"'),
    (f"{ELEMENTWISE}<exp> ins(%i : !i) outs(%i : !i)", "the function must take"),
    (f"{ELEMENTWISE}<add> ins(%m, %i : !m, !i) outs(%m : !m)", "one element type"),
    ("linalg.select ins(%m, %m, %m : !m, !m, !m) outs(%m : !m)", "`select` takes i1"),
    ("linalg.matmul ins(%m : !m) outs(%m : !m)", "`linalg.matmul` takes 3 operands, not 2"),
    ("linalg.softmax dimension(0) ins(%i : !i) outs(%i : !i)", "cannot take integers"),
    ("%r = tensor.concat dim(-1) %t, %t : (!t, !t) -> !t", "negative"),
    ("scf.forall (%k) = (0) to (4) step (0) {}", "the step is 0"),
    ("%k = affine.apply affine_map<() -> (1 mod 0)>()", "the divisor is not positive"),
    ("affine.for %k = 0 to 4 step 0 {}", "the step is 0"),
    (
        "%r = bufferization.to_buffer %t read_only : !t to !m memref.copy %m, %r : !m to !m",
        "`memref.copy` writes to a tensor's buffer",
    ),
]


@pytest.mark.parametrize(("line", "cause"), SLIPS, ids=range(len(SLIPS)))
def test_slip(line, cause):
    aliases = "!m = memref<4x4xf32> !word = i32 !i = memref<4x4x!word> !t = tensor<4x4xf32> "
    found = fault(aliases + function(line, "%m: !m, %i: !i, %t: !t, %s: f32"))
    assert found.line == 2
    assert cause in found.message


@pytest.mark.parametrize(("line", "cause", "hint"), REFUSED, ids=range(len(REFUSED)))
def test_refusal(line, cause, hint):
    found = fault(function(line))
    assert (found.source, found.line) == ("ir", 2)
    assert cause in found.message
    assert hint in found.message


def test_an_external_function_is_refused_where_it_is_called():
    declaration = "\nfunc.func private @rtclok() -> f64"
    assert "@rtclok" in printed(function("") + declaration)
    found = fault(function("%t = call @rtclok() : () -> f64") + declaration)
    assert found.line == 2
    assert "unknown external function `rtclok`" in found.message
    assert "did you mean `rtclock`?" in found.message


def test_a_known_external_function_needs_its_type():
    found = fault(function("call @rtclock() : () -> ()") + "\nfunc.func private @rtclock()")
    assert "@rtclock() -> f64" in found.message


def test_an_op_outside_a_function_is_refused():
    assert "stands in no function" in fault("%a = arith.constant 1 : i8").message


def test_a_map_that_is_not_affine_is_refused():
    text = generic(
        ["8xf32", "8xf32"], ["i floordiv -2 + 4", "i"], "linalg.yield %a : f32", loops="i"
    )
    assert fault(text).line == 2


def test_returned_ir_reads_again():
    returned = transformed(matmul(4, 4, 4), [{"lower": {"to": "library_call"}}]).ir
    assert printed(returned) == returned
