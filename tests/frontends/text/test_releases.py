# ruff: noqa: E501 - an op is one line
import numpy as np
import pytest

import tilewright
from tests.support.importing import compiled, random
from tests.support.reading import fault, function, printed

ARGUMENTS = (
    "%t: tensor<?x8xf32>, %m: memref<4x8xf32>, %v: vector<4xf32>, %w: vector<2x4xf32>, "
    "%s: tensor<4x8xf32>, %x: f32, %i: index, %h: f16"
)
MATRIX = "(vector<4xf32>, vector<4xf32>) -> vector<4xf32>"
SIZES = "{lhs_columns = 2 : i32, lhs_rows = 2 : i32, rhs_columns = 2 : i32}"
COMBINE = "{ ^bb0(%a: f32, %b: f32): scf.reduce.return %a : f32 }"
PARALLEL = "%r:2 = scf.parallel (%k) = (%i) to (%i) step (%i) init (%x, %x) -> (f32, f32)"
INTO = "ins(%m, %m : memref<4x8xf32>, memref<4x8xf32>) outs(%m : memref<4x8xf32>)"
SAME = {
    "%r = bufferization.to_memref %t : memref<?x8xf32>": (
        "%r = bufferization.to_buffer %t : tensor<?x8xf32> to memref<?x8xf32>"
    ),
    "%r = bufferization.to_memref %t read_only : tensor<?x8xf32> to memref<?x8xf32>": (
        "%r = bufferization.to_buffer %t read_only : tensor<?x8xf32> to memref<?x8xf32>"
    ),
    "%r = bufferization.to_tensor %m restrict : memref<4x8xf32>": (
        "%r = bufferization.to_tensor %m restrict : memref<4x8xf32> to tensor<4x8xf32>"
    ),
    "memref.tensor_store %s, %m : memref<4x8xf32>": (
        "bufferization.materialize_in_destination %s in writable %m"
        " : (tensor<4x8xf32>, memref<4x8xf32>) -> ()"
    ),
    "%r = memref.expand_shape %m [[0], [1, 2]] : memref<4x8xf32> into memref<4x2x4xf32>": (
        "%r = memref.expand_shape %m [[0], [1, 2]] output_shape [4, 2, 4]"
        " : memref<4x8xf32> into memref<4x2x4xf32>"
    ),
    "%r = vector.splat %x : vector<4xf32>": "%r = vector.broadcast %x : f32 to vector<4xf32>",
    "%r = vector.extract %w[1] : vector<2x4xf32>": (
        "%r = vector.extract %w[1] : vector<4xf32> from vector<2x4xf32>"
    ),
    "%r = vector.extractelement %v[%i : index] : vector<4xf32>": (
        "%r = vector.extract %v[%i] : f32 from vector<4xf32>"
    ),
    "%r = vector.insertelement %x, %v[%i : index] : vector<4xf32>": (
        "%r = vector.insert %x, %v[%i] : f32 into vector<4xf32>"
    ),
    "%r = vector.reduction <maxf>, %v : vector<4xf32> into f32": (
        "%r = vector.reduction <maxnumf>, %v : vector<4xf32> into f32"
    ),
    f"%r = vector.matrix_multiply %v, %v {SIZES} : {MATRIX}": (
        f"%r = llvm.intr.matrix.multiply %v, %v, lhs_rows = 2, lhs_columns = 2, rhs_columns = 2 : {MATRIX}"
    ),
    "%r = vector.flat_transpose %v {rows = 2 : i32, columns = 2 : i32} : vector<4xf32> -> vector<4xf32>": (
        "%r = llvm.intr.matrix.transpose %v, rows = 2, columns = 2 : vector<4xf32> into vector<4xf32>"
    ),
    "scf.foreach_thread (%k) in (%i) { scf.foreach_thread.perform_concurrently { } }": (
        "scf.forall (%k) in (%i) { }"
    ),
    "scf.parallel (%k) = (%i) to (%i) step (%i) { scf.yield }": (
        "scf.parallel (%k) = (%i) to (%i) step (%i) { scf.reduce }"
    ),
    f"{PARALLEL} {{ scf.reduce(%x) : f32 {COMBINE} %y = arith.negf %x : f32"
    f" scf.reduce(%y) : f32 {COMBINE} scf.yield }}": (
        f"{PARALLEL} {{ %y = arith.negf %x : f32 scf.reduce(%x, %y : f32, f32) {COMBINE}, {COMBINE} }}"
    ),
    "%r = memref.alloc() alignment = 64 : memref<4xf32>": (
        "%r = memref.alloc() {alignment = 64} : memref<4xf32>"
    ),
    "%r = memref.load %m[%i, %i] alignment(4) nontemporal(true) : memref<4x8xf32>": (
        "%r = memref.load %m[%i, %i] : memref<4x8xf32>"
    ),
    "%r = vector.extract_strided_slice %v offsets = [1], sizes = [2], strides = [1]"
    " : vector<4xf32> to vector<2xf32>": (
        "%r = vector.extract_strided_slice %v {offsets = [1], sizes = [2], strides = [1]}"
        " : vector<4xf32> to vector<2xf32>"
    ),
    f"linalg.elementwise <add> {INTO}": f"linalg.elementwise kind=#linalg.elementwise_kind<add> {INTO}",
    "%r = arith.convertf %h : f16 to bf16": (
        "%q = arith.extf %h : f16 to f32 %r = arith.truncf %q : f32 to bf16"
    ),
}


@pytest.mark.parametrize("written", SAME)
def test_another_releases_op_is_read_as_that_of_22(written):
    assert printed(function(written, ARGUMENTS)) == printed(function(SAME[written], ARGUMENTS))


OLD = """ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
!t = tensor<?x8xf32>
func.func @f(%t: !t, %n: tensor<?x8xi8>, %x: f32) -> tensor<?x2x8xf32> {
  %a = linalg.elemwise_binary {fun = #linalg.binary_fn<mul>} ins(%t, %x : !t, f32) outs(%t : !t) -> !t
  %b = linalg.elemwise_binary {cast = #linalg.type_fn<cast_unsigned>}
      ins(%a, %n : !t, tensor<?x8xi8>) outs(%t : !t) -> !t
  %c = linalg.elemwise_unary {fun = #linalg.unary_fn<negf>} ins(%b : !t) outs(%t : !t) -> !t
  %d = linalg.elementwise <atan> ins(%c : !t) outs(%t : !t) -> !t
  %e = tensor.expand_shape %d [[0, 1], [2]] : !t into tensor<?x2x8xf32>
  return %e : tensor<?x2x8xf32>
}"""


def test_ops_that_22_lacks_keep_their_meaning_and_their_names():
    t, n = random(6, 8), (random(6, 8) * 50).astype(np.int8)
    kernel = compiled(OLD, [{"generalize": {"match": "linalg.elemwise_unary", "optional": True}}])
    expected = np.arctan(-(t * 3 + n.view(np.uint8))).reshape(3, 2, 8)
    np.testing.assert_allclose(kernel(t, n, 3.0), expected, rtol=1e-5)


def piece(name, factor):
    return f"""#map = affine_map<(i) -> (i * {factor})>
func.func @{name}(%i: index) -> index {{
  %r = affine.apply #map(%i)
  return %r : index
}}
"""


PIECES = "// -----\n".join([piece("f", 2), piece("f", 3), piece("g", 4), "func.func @broken(\n"])


def test_a_piece_is_chosen_by_its_number_or_by_its_own_function():
    assert [compiled(PIECES, params={"piece": n})(1) for n in (1, 2)] == [2, 3]
    assert compiled(PIECES, entry="g")(1) == 4
    assert fault(PIECES, {"piece": 4}).line == 19


def test_pieces_that_clash_are_listed():
    message = fault(PIECES, entry="f").message
    assert "4 pieces" in message
    assert "piece 3, from line 12: @g" in message
    assert "from 1 to 4" in fault(PIECES, {"piece": 5}).message


def test_a_message_names_the_source_of_its_op():
    text = """func.func @f(%t: tensor<4xf32>, %i: index) -> f32 {
      %x = tensor.extract %t[%i] : tensor<4xf32> loc(#here)
      return %x : f32
    }
    #here = loc("model.py":12:3)"""
    with pytest.raises(tilewright.InputError, match=r"ir:2:\d+: in `model.py:12`: .*out of bounds"):
        compiled(text)(random(4), 4)
    assert fault(
        text.replace("tensor.extract %t[%i] : tensor<4xf32>", "func.call @g() : () -> f32")
        + "\nfunc.func private @g() -> f32"
    ).message.startswith("in `model.py:12`")


def test_the_maps_of_a_newer_function_are_checked():
    op = "linalg.elementwise kind=#linalg.elementwise_kind<sin> indexing_maps = [affine_map<(i, j, k) -> (k)>, 3] ins(%m : memref<4x8xf32>) outs(%m : memref<4x8xf32>)"
    assert "an `affine_map` of 2 dimensions" in fault(function(op, ARGUMENTS)).message
