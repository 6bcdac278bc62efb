import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.support.kernels import assert_faults, kernel_of, parse
from tilewright import runtime
from tilewright.targets import host

GRID = """
func.func @grid(%out: memref<?x?xi64>, %rows: index, %by: i64) -> (i64, i64) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %seven = arith.constant 7 : i64
  %columns = memref.dim %out, %c1 : memref<?x?xi64>
  %factors = vector.broadcast %by : i64 to vector<2xi64>
  %squares = arith.muli %factors, %factors : vector<2xi64>
  %sum, %last = scf.parallel (%i, %j) = (%c0, %c1) to (%rows, %columns) step (%c1, %c2)
      init (%seven, %seven) -> (i64, i64) {
    %own = memref.alloc(%j) : memref<?xi64>
    %flat = affine.apply affine_map<(i, j) -> (i * 100 + j)>(%i, %j)
    %number = arith.index_cast %flat : index to i64
    %square = vector.extract %squares[1] : i64 from vector<2xi64>
    scf.forall (%k) in (%j) {
      %value = arith.muli %number, %square : i64
      memref.store %value, %own[%k] : memref<?xi64>
    }
    %value = memref.load %own[%c0] : memref<?xi64>
    memref.atomic_rmw addi %value, %out[%i, %j] : (i64, memref<?x?xi64>) -> i64 // faults
    memref.dealloc %own : memref<?xi64>
    scf.reduce(%value, %number : i64, i64) {
    ^bb0(%a: i64, %b: i64):
      %r = arith.addi %a, %b : i64
      scf.reduce.return %r : i64
    }, {
    ^bb0(%a: i64, %b: i64):
      scf.reduce.return %b : i64
    }
  }
  return %sum, %last : i64, i64
}"""


@pytest.fixture(scope="module", params=[1, 2])
def grid(request):
    return kernel_of(GRID, threads=request.param)


@pytest.mark.parametrize(("rows", "columns"), [(0, 5), (1, 2), (3, 6), (500, 40)])
def test_each_iteration_runs_once_and_reductions_keep_their_order(grid, rows, columns):
    out, expected = np.zeros((2, rows, columns), np.int64)
    numbers = (100 * np.arange(rows)[:, None] + np.arange(columns))[:, 1::2]
    expected[:, 1::2] = 9 * numbers
    assert grid(out, rows, 3) == (7 + expected.sum(), numbers.max(initial=0) or 7)
    np.testing.assert_array_equal(out, expected)


def test_a_fault_in_the_last_thread_is_reported(grid):
    out = np.zeros((9, 4), np.int64)
    assert_faults(GRID, lambda: grid(out, 10, 1), "index 9 is outside dimension 0, of size 9")


def test_only_the_outer_loop_is_launched():
    assert kernel_of(GRID, threads=2).llvm.count("call void @tilewright_parallel") == 1


def test_recursion_through_a_parallel_loop_meets_the_depth_limit():
    text = """func.func @main(%n: index, %leaves: memref<i64>) {
      %c0 = arith.constant 0 : index
      %one = arith.constant 1 : i64
      %less = affine.apply affine_map<()[n] -> (n - 1)>()[%n]
      %deeper = arith.cmpi ne, %n, %c0 : index
      scf.if %deeper {
        scf.forall (%i) in (2) {
          %first = arith.cmpi eq, %i, %c0 : index
          %next = arith.select %first, %less, %c0 : index
          func.call @main(%next, %leaves) : (index, memref<i64>) -> () // faults
        }
      } else {
        memref.atomic_rmw addi %one, %leaves[] : (i64, memref<i64>) -> i64
      }
      return
    }"""
    kernel, leaves = kernel_of(text, threads=2), np.zeros((), np.int64)
    kernel(50, leaves)
    assert leaves == 51
    assert_faults(text, lambda: kernel(-1, leaves), "TILEWRIGHT_MAX_CALL_DEPTH")


COUNT = """func.func @count(%rounds: index, %counts: memref<?xi64>) {
  %c0 = arith.constant 0 : index
  %one = arith.constant 1 : i64
  %n = memref.dim %counts, %c0 : memref<?xi64>
  affine.for %round = 0 to %rounds {
    scf.forall (%i) in (%n) {
      %old = memref.load %counts[%i] : memref<?xi64>
      %new = arith.addi %old, %one : i64
      memref.store %new, %counts[%i] : memref<?xi64>
    }
  }
  return
}"""


@pytest.fixture(scope="module")
def count():
    """With more threads than a small machine has cores."""
    return runtime.LoadedCode(runtime.compile_object(parse(COUNT), None, host(), 5))


def counts_right(count, rounds, length):
    counts = np.zeros(length, np.int64)
    count(rounds, counts)
    return set(counts) == {rounds}


def test_no_lane_is_lost_or_repeated_among_concurrent_callers(count):
    with ThreadPoolExecutor(3) as pool:
        lengths = [2, 3, 5, 64, 100_000] * 3
        assert all(pool.map(lambda n: counts_right(count, 200 if n > 99 else 5000, n), lengths))


def test_idle_workers_sleep_and_wake_again(count):
    def running():
        states = [task / "stat" for task in Path("/proc/self/task").iterdir()]
        return sum(file.read_text().rpartition(") ")[2][0] == "R" for file in states)

    for _ in range(3):
        assert counts_right(count, 3, 1000)
        deadline = time.monotonic() + 20
        while running() > 1:
            assert time.monotonic() < deadline
            time.sleep(0.001)


def test_a_forked_process_starts_workers_of_its_own():
    script = """
import ctypes, os
from tests.runtime.test_threads import COUNT, counts_right, host, parse, runtime
count = runtime.LoadedCode(runtime.compile_object(parse(COUNT), None, host(), 3))
assert counts_right(count, 10, 100)
if os.fork() == 0:
    is_right = counts_right(count, 10, 100)
    ctypes.CDLL(None).exit(len(os.listdir("/proc/self/task")) * is_right)
assert os.waitstatus_to_exitcode(os.wait()[1]) == 3
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
