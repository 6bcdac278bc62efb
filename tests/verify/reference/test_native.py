"""The compiled reference: against MLIR's runner, against NumPy's, and against planted faults."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pytest

import tilewright
from tests.support import oracle
from tests.support.checking import check
from tests.support.evaluating import evaluate
from tests.support.examples import example
from tests.support.oracle_main import DTYPES
from tests.support.verifying import verifier_of, verify
from tilewright.backends.llvm.emitter import ELEMENTWISE
from tilewright.errors import UnverifiedError, VerificationError
from tilewright.frontends.text import read
from tilewright.ir.entry import find_entry
from tilewright.verify.observation import MEMREF_HEADER, NUMBER
from tilewright.verify.reference import native

PROGRAMS = Path(__file__).parents[2] / "backends/llvm/programs"
TILED = "steps: [{tile: {sizes: [4, 8, 1]}}, vectorize]"


def run_natively(text, *arguments, entry=None):
    module = read(text, {}).module
    return native.NativeReference(module, find_entry(module, entry), {}).evaluate(arguments, None)


def returned_matmul(element, terms=3000):
    text = example("kernels/matmul", M=6, K=terms, N=19).replace("f32", element)
    return tilewright.transform(text, TILED).ir.replace("@matmul", "@f")


@pytest.mark.parametrize("name", ["affine", "lanes", "views"])
def test_it_prints_what_mlirs_runner_prints(name):
    text = (PROGRAMS / f"{name}.mlir").read_text()
    wanted = NUMBER.findall(MEMREF_HEADER.sub("", oracle.run_main(text)))
    printed = run_natively(text, entry="main").printed
    found = [
        it
        for item in printed
        for it in (NUMBER.findall(item) if isinstance(item, str) else item.flat)
    ]
    np.testing.assert_allclose(np.array(found, float), np.array(wanted, float), rtol=1e-5)


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64"])
@pytest.mark.parametrize("op", ["arith.addf", "arith.mulf", "arith.divf", "arith.maximumf"])
def test_it_rounds_as_numpy_does(element, op):
    text = f"""!m = memref<5000x{element}>
    func.func @f(%a: !m, %b: !m, %c: !m) {{
      linalg.map {{ {op} }} ins(%a, %b : !m, !m) outs(%c : !m)
      return
    }}"""
    width = np.dtype(DTYPES[element]).itemsize
    bits = np.random.default_rng(0).integers(0, 256, (2, 5000 * width), np.uint8)
    a, b = bits.view(DTYPES[element])
    ours, numpys = np.zeros((2, 5000), DTYPES[element])
    run_natively(text, a, b, ours)
    evaluate(text, a, b, numpys)
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(ours.astype(np.float64), numpys.astype(np.float64))


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64", "i8", "i32"])
def test_faults_planted_in_returned_ir_are_caught(element):
    text = returned_matmul(element)
    verifier = verifier_of(text)
    assert verify(verifier, text).reference == "loops"
    faults = [
        ("arith.constant 3000 : index", "arith.constant 2999 : index"),
        ("arith.constant 19 : index", "arith.constant 16 : index"),
        ("kind = #vector.kind<add>", "kind = #vector.kind<mul>"),
    ]
    for right, wrong in faults:
        assert right in text
        with pytest.raises(VerificationError):
            verify(verifier, text.replace(right, wrong))


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "i32"])
def test_faults_are_caught_against_the_untransformed_kernel_too(element, monkeypatch):
    monkeypatch.setattr(native, "FUEL", 10)
    text = returned_matmul(element)
    verifier = verifier_of(text)
    verification = verify(verifier, text)
    assert verification.reference == "untransformed" and "not the back end" in verification.reason
    for right, wrong in ((3000, 2999), (19, 16)):
        with pytest.raises(VerificationError):
            verify(verifier, text.replace(f"constant {right} :", f"constant {wrong} :"))


def test_a_fault_of_the_back_end_in_vector_code_is_caught(monkeypatch):
    text = """func.func @f(%m: memref<16xf32>) {
      %c0 = arith.constant 0 : index
      %c8 = arith.constant 8 : index
      %a = vector.load %m[%c0] : memref<16xf32>, vector<8xf32>
      %b = vector.load %m[%c8] : memref<16xf32>, vector<8xf32>
      %d = arith.subf %a, %b : vector<8xf32>
      vector.store %d, %m[%c0] : memref<16xf32>, vector<8xf32>
      return
    }"""
    subtract = ELEMENTWISE["arith.subf"]
    monkeypatch.setitem(ELEMENTWISE, "arith.subf", lambda it, op, a, b: subtract(it, op, b, a))
    with pytest.raises(VerificationError):
        check(text)


@pytest.mark.parametrize("element", ["f16", "f32"])
def test_a_short_sum_may_be_exact_as_written_and_round_in_the_kernels_order(element):
    text = f"""!rows = memref<2000x4x{element}>
    !sums = memref<2000x{element}>
    func.func @f(%rows: !rows, %by_lanes: !sums, %by_steps: !sums) {{
      affine.for %i = 0 to 2000 {{
        %row = affine.vector_load %rows[%i, 0] : !rows, vector<4x{element}>
        %sum = vector.reduction <add>, %row : vector<4x{element}> into {element}
        affine.store %sum, %by_lanes[%i] : !sums
      }}
      linalg.reduce {{ arith.addf }} ins(%rows : !rows) outs(%by_steps : !sums) dimensions = [1]
      return
    }}"""
    result = check(text, "steps: [{tile: {sizes: [1, 4]}}, vectorize]")
    assert result.verification.reference == "loops"


def test_it_is_freed_in_order_when_a_cycle_holds_it():
    module = read("func.func @f() { return }", {}).module
    cycle = [native.NativeReference(module, find_entry(module, None), {})]
    engine = weakref.ref(cycle[0]._engine)
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert engine() is None


def test_memory_that_vector_code_never_writes_is_noticed():
    text = """func.func @f(%v: memref<8xi8>) -> memref<9xi8> {
      %c0 = arith.constant 0 : index
      %m = memref.alloc() : memref<9xi8>
      %a = vector.load %v[%c0] : memref<8xi8>, vector<8xi8>
      vector.store %a, %m[%c0] : memref<9xi8>, vector<8xi8>
      return %m : memref<9xi8>
    }"""
    with pytest.raises(UnverifiedError, match=r"result 0 at \[8\] may be anything"):
        check(text)


def test_both_references_classify_floats():
    tests = ["isnan", "isinf", "isfinite", "isnormal"]
    body = "".join(
        f"%{name} = math.{name} %x : f16\naffine.store %{name}, %out[{row}, %i] : !out\n"
        for row, name in enumerate(tests)
    )
    text = f"""!out = memref<4x6xi1>
    func.func @f(%in: memref<6xf16>, %out: !out) {{
      affine.for %i = 0 to 6 {{
        %x = affine.load %in[%i] : memref<6xf16>
        {body}
      }}
      return
    }}"""
    values = np.float16([np.nan, -np.inf, 65504, -(2**-14), 2**-15, 0])
    for run in (evaluate, run_natively):
        run(text, values, found := np.zeros((4, 6), bool))
        rows = ["".join(map(str, row)) for row in found.astype(int)]
        assert rows == ["100000", "010000", "001111", "001100"]


def test_what_mlirs_runner_cannot_lower_is_right_here_and_in_the_kernel():
    text = """func.func @f(%in: memref<3xi8>) -> memref<2xi8> {
      %own = memref.alloc() : memref<3xi8>
      memref.copy %in, %own : memref<3xi8> to memref<3xi8>
      %longer = memref.realloc %own : memref<3xi8> to memref<500xi8>
      %shorter = memref.realloc %longer : memref<500xi8> to memref<2xi8>
      %c1 = arith.constant 1 : index
      %c0 = arith.constant 0 : index
      %old = memref.generic_atomic_rmw %shorter[%c1] : memref<2xi8> {
      ^bb0(%current: i8):
        %square = arith.muli %current, %current : i8
        memref.atomic_yield %square : i8
      }
      %first = memref.atomic_rmw addi %old, %shorter[%c0] : (i8, memref<2xi8>) -> i8
      return %shorter : memref<2xi8>
    }"""
    assert run_natively(text, np.int8([5, -6, 7])).results[0].tolist() == [-1, 36]
    assert check(text).verification.reference == "loops"
