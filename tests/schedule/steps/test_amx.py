import pytest

from tests.support.checking import check
from tests.support.examples import example
from tests.support.transforming import matmul, refusal, transformed

# Unless the machine is one, it is emulated.
TARGET = "sapphirerapids"
PANELS = {
    "promote": {
        "operands": [1],
        "inner_tiles": {1: [4, 16]},
        "outer_order": {1: [1, 0]},
        "inner_order": {1: [1, 0]},
    }
}
AMX = {"lower": {"to": "amx"}}
BYTES = """
func.func @f(%a: memref<?x72xi8>, %b: memref<72x50xi8>, %c: memref<?x50xi32>) {
  linalg.generic {
    indexing_maps = [affine_map<(k, m, n) -> (m, k)>, affine_map<(k, m, n) -> (k, n)>,
                     affine_map<(k, m, n) -> (m, n)>],
    iterator_types = ["reduction", "parallel", "parallel"]
  } ins(%a, %b : memref<?x72xi8>, memref<72x50xi8>) outs(%c : memref<?x50xi32>) {
  ^bb0(%x: i8, %y: i8, %sum: i32):
    %left = arith.extLEFTi %x : i8 to i32
    %right = arith.extRIGHTi %y : i8 to i32
    %product = arith.muli %left, %right : i32
    %new = arith.addi %sum, %product : i32
    linalg.yield %new : i32
  }
  return
}"""


def with_signs(signs):
    return BYTES.replace("LEFT", signs[0]).replace("RIGHT", signs[1])


def halves(m, k, n):
    return example("kernels/matmul_f16", M=m, K=k, N=n).replace("xf16", "xbf16")


def bytes_(m, k, n):
    return example("kernels/matmul_i8", M=m, K=k, N=n)


@pytest.mark.parametrize("sizes", [(32, 64, 32), (70, 131, 300), (1, 3, 17)])
def test_whole_squares_and_every_kind_of_edge_are_right(sizes):
    result = check(bytes_(*sizes), "amx-gemm", target=TARGET, emit=["asm"])
    assert all(it in result.asm for it in ("ldtilecfg", "tdpbssd", "tilerelease"))


@pytest.mark.parametrize("signs", ["su", "us", "uu"])
def test_each_pair_of_signs_has_its_instruction_for_any_number_of_rows(signs):
    result = check(with_signs(signs), [PANELS, AMX], target=TARGET, emit=["asm"])
    assert f"tdpb{signs}d" in result.asm


def test_bf16_is_summed_in_f32_on_several_threads():
    program = halves(70, 38, 40)
    pairs = {"promote": PANELS["promote"] | {"inner_tiles": {1: [2, 16]}, "match": "linalg.matmul"}}
    steps = [pairs, {"tile": {"sizes": [32], "loop": "parallel"}}, AMX]
    assert "tdpbf16ps" in check(program, steps, target=TARGET, threads=2, emit=["asm"]).asm


@pytest.mark.parametrize("signs", ["su", "us", "bf16"])
def test_the_returned_ir_verifies_again_and_runs_on_another_cpu(signs):
    if signs == "bf16":
        returned = transformed(halves(20, 38, 40), "amx-gemm", params={"kr": 2}, target=TARGET).ir
    else:
        returned = transformed(with_signs(signs), [PANELS, AMX], target=TARGET).ir
    check(returned, target=TARGET)
    assert "tmm" not in check(returned, target="x86-64-v3", emit=["asm"]).asm


@pytest.mark.parametrize(
    ("program", "steps", "target", "reason"),
    [
        (bytes_(8, 8, 32), [PANELS, AMX], "znver4", "znver4 has no AMX"),
        (matmul(8, 8, 32), [PANELS, AMX], TARGET, "products of i8"),
        (bytes_(8, 8, 32), [AMX], TARGET, "not in panels of 16 columns, with 4 terms"),
        (bytes_(8, 9, 32), [PANELS, AMX], TARGET, "pad: {multiples: [0, 0, 4]}"),
        (
            bytes_(8, 8, 32).replace("x8xi8", "x8xi8, strided<[1, 8]>"),
            [PANELS, AMX],
            TARGET,
            "dense",
        ),
    ],
    ids=["cpu", "type", "panels", "terms", "strides"],
)
def test_what_cannot_use_the_tiles_is_refused(program, steps, target, reason):
    assert reason in refusal(program, steps, target=target).message
