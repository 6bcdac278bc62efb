"""Object code as a value, and calling it without numba."""

import gc
import subprocess
import sys

import numpy as np
import pytest

from tests.support.kernels import parse
from tilewright import InputError, runtime
from tilewright.backends.cpu import ObjectCode
from tilewright.errors import LimitError
from tilewright.targets import host

EVERYTHING = """
memref.global @calls : memref<i64> = dense<10>
memref.global constant @scale : memref<3xf32> = dense<[1.0, 2.0, 3.0]>
memref.global constant @bias : memref<3xf32> = dense_resource<bias>
func.func @f(%n: index, %at: index) -> (memref<?xf32>, i64) {
  %one = arith.constant 1 : i64
  %calls = memref.get_global @calls : memref<i64>
  %before = memref.atomic_rmw addi %one, %calls[] : (i64, memref<i64>) -> i64
  %scale = memref.get_global @scale : memref<3xf32>
  %bias = memref.get_global @bias : memref<3xf32>
  %y = memref.alloc(%n) : memref<?xf32>
  %s = memref.load %scale[%at] : memref<3xf32>
  %b = memref.load %bias[%at] : memref<3xf32>
  %sum = arith.addf %s, %b : f32
  linalg.fill ins(%sum : f32) outs(%y : memref<?xf32>)
  vector.print %sum : f32
  return %y, %before : memref<?xf32>, i64
}"""
BIAS = np.array([10, 20, 30], np.float32)


@pytest.fixture(scope="module")
def code():
    made = runtime.compile_object(parse(EVERYTHING), None, host())
    stored = ObjectCode.model_validate_json(made.model_dump_json())
    assert stored == made
    return stored


def test_stored_code_keeps_its_data_faults_and_prints(code):
    assert code.weights == ["bias"]
    loaded = runtime.LoadedCode(code, {"bias": BIAS})
    for calls in (10, 11):
        y, before = loaded(2, 1)
        assert (y.tolist(), before, loaded.take_output()) == ([22, 22], calls, "22\n")
    with pytest.raises(InputError, match=r"ir:12:8: memref\.load is out of bounds: index 3"):
        loaded(2, 3)
    with pytest.raises(LimitError):
        loaded(1 << 36, 0)
    assert "tilewright_entry" in code.asm and "fadd" in code.llvm


def test_another_process_loads_it_and_numba_compiles_nothing(code):
    script = """
import sys, numpy as np
from numba.core import event
from tilewright import runtime
from tilewright.backends.cpu import ObjectCode
with event.install_recorder("numba:compile") as compiled:
    code = ObjectCode.model_validate_json(sys.stdin.read())
    print(runtime.LoadedCode(code, {"bias": np.ones(3, "f")})(1, 2)[0], len(compiled.buffer))
"""
    command = [sys.executable, "-c", script]
    assert subprocess.check_output(command, input=code.model_dump_json(), text=True) == "[4.] 0\n"


def test_a_weight_is_used_where_it_lies(code):
    bias = BIAS.copy()
    loaded = runtime.LoadedCode(code, {"bias": bias})
    bias[0] = 100
    assert loaded(1, 0)[0] == 101
    assert runtime.LoadedCode(code, {"bias": BIAS[::-1]})(1, 0)[0] == 31


@pytest.mark.parametrize(
    "weights", [{}, {"bias": BIAS[:2]}, {"bias": BIAS.view(np.int32)}, {"bias": BIAS.astype(">f4")}]
)
def test_a_wrong_weight_is_named(code, weights):
    with pytest.raises(InputError, match="the weight `bias`"):
        runtime.LoadedCode(code, weights)


def test_kernels_share_a_pool_that_their_results_outlive(code):
    pool = runtime.Pool()
    first, second = (runtime.LoadedCode(code, {"bias": BIAS}, pool=pool) for _ in range(2))
    address = first(1000, 0)[0].ctypes.data
    kept = second(1000, 1)[0]
    assert kept.ctypes.data == address
    del pool, first, second
    gc.collect()
    assert set(kept) == {22}
