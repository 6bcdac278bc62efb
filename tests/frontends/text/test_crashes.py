"""Text on which MLIR crashes is bad input, with its place, and the caller lives on."""

import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.reading import fault, function, printed
from tests.support.service import PATIENCE_S, has_ended, wait_for
from tests.support.transforming import matmul, refusal
from tilewright.frontends.text import trial
from tilewright.jobs import child
from tilewright.protocol import TransformRequest

MASKED_READ = """func.func @first(%m: memref<4x4xf32>) {
  linalg.map { math.exp } ins(%m : memref<4x4xf32>) outs(%m : memref<4x4xf32>)
  return
}
func.func @f(%m: memref<4x4xf32>, %pad: f32, %mask: vector<4xi1>, %n: index) {
  scf.for %i = %n to %n step %n {
    %v = vector.transfer_read %m[%i, %i], %pad, %mask
      {permutation_map = affine_map<(i, j) -> (i + j)>} : memref<4x4xf32>, vector<4xf32>
    vector.print %v : vector<4xf32>
  }
  %sum = arith.addf %pad, %pad : f32
  return
}"""
# This one is parsed, and crashes the verifier.
GENERIC_CONCAT = """"func.func"() <{function_type = (tensor<4xf32>) -> (), sym_name = "f"}> ({
^bb0(%t: tensor<4xf32>):
  %r = "tensor.concat"(%t, %t) <{dim = -99999999999 : i64}>
    : (tensor<4xf32>, tensor<4xf32>) -> tensor<8xf32>
  %one = "arith.constant"() <{value = 1 : i32}> : () -> i32
  "func.return"() : () -> ()
}) : () -> ()"""
CRASHES = [
    (MASKED_READ, "vector.transfer_read", (7, 10)),
    (GENERIC_CONCAT, "tensor.concat", (3, 8)),
]


@pytest.mark.parametrize(("text", "name", "place"), CRASHES, ids=["parser", "verifier"])
def test_a_crash_is_blamed_on_its_op(text, name, place):
    found = fault(text)
    assert (found.line, found.column) == place
    assert f"this `{name}` is malformed: MLIR's parser crashed" in found.message


def test_a_confined_child_names_the_op_too():
    problem = child.run("transform", TransformRequest(ir=MASKED_READ))
    assert problem.status == 422
    assert "ir:7:10: this `vector.transfer_read` is malformed" in problem.detail


def line_of(padding):
    return fault("\n" * padding + MASKED_READ).line - padding


def test_threads_and_forks_get_their_own_answers():
    with ThreadPoolExecutor(3) as threads:
        assert set(threads.map(line_of, range(3))) == {7}
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map(line_of, [1]) == [7]
    assert line_of(2) == 7


def test_a_helper_that_was_killed_is_replaced():
    expected = printed(function(""))
    os.kill(trial.judge._running[0], signal.SIGKILL)
    assert printed(function("")) == expected


def test_a_job_that_hangs_ends_with_its_caller(tmp_path):
    os.mkfifo(unread := tmp_path / "unread")
    process, connection = trial._spawn()
    job = {"passes": f"snapshot-op-locations{{filename={unread}}}", "text": function("")}
    connection.send((job, 2 * PATIENCE_S))
    (hanging,) = wait_for(psutil.Process(process).children)
    connection.close()
    wait_for(lambda: has_ended(hanging), "the job to end")
    assert os.waitpid(process, 0) == (process, 0)


@pytest.mark.parametrize(
    ("definition", "cause"),
    [("tuple<{0}>", "nests deeper"), ("tuple<{0}, {0}, {0}>", "has more bytes")],
)
def test_aliases_count_as_written_out(definition, cause):
    chain = "".join(f"!t{n + 1} = {definition.format(f'!t{n}')}\n" for n in range(20_000))
    assert cause in fault("!t0 = f32\n" + chain + function("", "%x: !t20000")).message


@pytest.mark.parametrize(
    "match", [{"operand_type": "tuple<" * 30_000}, {"attributes": {"cast": "[" * 100_000}}]
)
def test_deep_nesting_in_a_filter_is_refused(match):
    assert refusal(matmul(4, 4, 4), [{"mark": {"match": match}}]).source == "strategy"
