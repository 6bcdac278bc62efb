import numpy as np
import pytest

from tests.support.kernels import assert_faults, kernel_of
from tilewright.runtime import output
from tilewright.settings import limits


def test_equal_nests_of_a_long_function_share_their_code_and_keep_their_lines():
    steps = "".join(
        f"linalg.add ins(%{a}, %one : !m, !m) outs(%{b} : !m)\n" for a, b in ["ab", "ba"] * 10
    )
    text = f"""!m = memref<4xf32>
    func.func @f(%a: !m, %b: !m, %one: !m, %n: index) {{
      {steps}
      %twin = memref.cast %a : !m to memref<?xf32>
      affine.for %i = 1 to %n {{
        %x = affine.load %a[%i - 1] : !m
        affine.store %x, %twin[%i] : memref<?xf32> // faults
      }}
      return
    }}"""
    kernel = kernel_of(text)
    a, b, one = np.arange(4, dtype="f"), np.zeros(4, "f"), np.ones(4, "f")
    kernel(a, b, one, 3)
    assert (a.tolist(), b.tolist()) == ([20, 20, 20, 23], [19, 20, 21, 22])
    assert kernel.llvm.count("fadd") == 1
    assert_faults(text, lambda: kernel(a, b, one, 5), "out of bounds")


def test_weights_stay_out_of_the_llvm_text():
    weights = np.random.default_rng(0).random(100_000, np.float32)
    kernel = kernel_of(f"""func.func @f() -> tensor<100000xf32> {{
      %w = arith.constant dense<"0x{weights.tobytes().hex()}"> : tensor<100000xf32>
      return %w : tensor<100000xf32>
    }}""")
    kernel().fill(0)
    np.testing.assert_array_equal(kernel(), weights)
    assert len(kernel.llvm) < 20_000


def test_loops_nest_as_deep_as_the_reader_allows():
    depth = limits().max_nesting
    loops = "".join(f"affine.for %i{level} = 0 to %n {{\n" for level in range(depth))
    kernel = kernel_of(
        f'func.func @f(%n: index) {{ {loops} vector.print str "deep" {"}" * depth} return }}'
    )
    kernel(1)
    assert kernel.take_output() == "deep"


@pytest.mark.parametrize("kind", ["alloc", "alloca"])
def test_an_alignment_beyond_a_cache_line(kind, monkeypatch):
    # A program cannot see an address, but the function that prints a memref can.
    kernel = kernel_of(f"""func.func private @printMemrefI8(memref<*xi8>)
    func.func @f() {{
      %a = memref.{kind}() {{alignment = 4096}} : memref<2x0xi8>
      %any = memref.cast %a : memref<2x0xi8> to memref<*xi8>
      call @printMemrefI8(%any) : (memref<*xi8>) -> ()
      return
    }}""")
    kernel()
    assert kernel.take_output().endswith("data = \n[[], \n []]\n")
    monkeypatch.setattr(output, "_text", lambda _, at: str(output._words_at(at, 1)[0] % 4096))
    kernel()
    assert kernel.take_output() == "0"


def test_a_huge_vector_op_is_refused_from_its_size():
    vector = "vector<128x128xf32>"
    maps = ", ".join(f"affine_map<(m, n, k) -> ({part})>" for part in ("m, k", "k, n", "m, n"))
    text = f"""func.func @f(%m: memref<128x128xf32>, %i: index, %pad: f32) {{
      %a = vector.transfer_read %m[%i, %i], %pad : memref<128x128xf32>, {vector}
      %c = vector.contract {{indexing_maps = [{maps}], // faults
        iterator_types = ["parallel", "parallel", "reduction"]}}
        %a, %a, %a : {vector}, {vector} into {vector}
      vector.transfer_write %c, %m[%i, %i] : {vector}, memref<128x128xf32>
      return
    }}"""
    assert_faults(text, lambda: kernel_of(text), "MAX_UNROLLED_INSTRUCTIONS")
