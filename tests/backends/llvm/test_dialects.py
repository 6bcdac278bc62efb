"""Programs that print what they compute, compared with MLIR's runner."""

from pathlib import Path

import pytest

from tests.support.kernels import assert_prints_as_mlir, kernel_of, printed_by
from tilewright.errors import InputError

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.mlir"))


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_prints_what_mlirs_runner_prints(program):
    assert_prints_as_mlir(program.read_text())


def test_memory_spaces_poison_and_reallocation():
    text = """
    func.func @main() {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %seven = arith.constant 7 : i32
      %far = memref.alloc() : memref<2xi32, 3>
      memref.store %seven, %far[%c1] : memref<2xi32, 3>
      %near = memref.memory_space_cast %far : memref<2xi32, 3> to memref<2xi32>
      %copy = memref.alloc() : memref<2xi32>
      memref.copy %near, %copy : memref<2xi32> to memref<2xi32>
      %poison = ub.poison : i32
      memref.store %poison, %far[%c1] : memref<2xi32, 3>
      %longer = memref.realloc %copy : memref<2xi32> to memref<500xi32>
      %kept = memref.load %longer[%c1] : memref<500xi32>
      %zero = memref.load %near[%c1] : memref<2xi32>
      vector.print %kept : i32
      vector.print %zero : i32
      return
    }"""
    assert printed_by(text) == "7\n0\n"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("%z = complex.constant [1.0, 2.0] : complex<f64>", "complex.constant cannot be compiled"),
        ("%z = arith.constant 1.0 : f80", "the type f80 is not supported"),
        ("%z = memref.alloc() : memref<8xf32, affine_map<(i) -> (i mod 3)>>", "the layout of"),
        ("call @system() : () -> ()", "@system has no body"),
        ("call @rtclock() : () -> ()", "declare it as () -> f64"),
    ],
)
def test_what_cannot_be_compiled_is_refused_at_its_line(line, words):
    text = f"""func.func private @system() func.func private @rtclock()
    func.func @main() {{
      {line}
      return
    }}"""
    with pytest.raises(InputError) as raised:
        kernel_of(text)
    assert words in str(raised.value)
    assert raised.value.diagnostics[0].line == 3


def test_an_op_on_vectors_is_refused_at_its_own_line_and_not_at_its_users():
    text = """func.func @main(%a: memref<4xf32>, %b: memref<4xf16>, %i: index) {
      %wide = vector.load %a[%i] : memref<4xf32>, vector<4xf32>
      %narrow = arith.truncf %wide downward : vector<4xf32> to vector<4xf16>
      vector.store %narrow, %b[%i] : memref<4xf16>, vector<4xf16>
      return
    }"""
    with pytest.raises(InputError, match="truncf cannot be compiled: only rounding") as raised:
        kernel_of(text)
    assert raised.value.diagnostics[0].line == 3


def test_the_clock_advances_and_numbers_print_without_a_newline():
    text = """
    func.func private @rtclock() -> f64
    func.func private @printF64(f64)
    func.func private @printComma()
    func.func @main() {
      %before = call @rtclock() : () -> f64
      call @printComma() : () -> ()
      %after = call @rtclock() : () -> f64
      %seconds = arith.subf %after, %before : f64
      call @printF64(%seconds) : (f64) -> ()
      return
    }"""
    printed = printed_by(text)
    assert printed.startswith(", ") and printed == printed.rstrip()
    assert 0 < float(printed[2:]) < 60


def test_an_unranked_tensor_prints():
    text = """
    func.func private @printMemrefBF16(tensor<*xbf16>)
    func.func @main() {
      %t = arith.constant dense<[1.5, 2.0]> : tensor<2xbf16>
      %any = tensor.cast %t : tensor<2xbf16> to tensor<*xbf16>
      call @printMemrefBF16(%any) : (tensor<*xbf16>) -> ()
      return
    }"""
    assert printed_by(text).endswith("sizes = [2] strides = [1] data = \n[1.5,  2]\n")


@pytest.mark.parametrize(("strides", "expected"), [("4, 1", 4), ("16, 1", 16)])
def test_the_strides_of_a_subview_say_which_dimension_it_drops(strides, expected):
    view = f"memref<1x4xi32, strided<[{strides}], offset: 20>>"
    text = f"""func.func @main() {{
      %m = memref.alloca() : memref<4x4x4xi32>
      %s = memref.subview %m[1, 1, 0] [1, 1, 4] [1, 1, 1] : memref<4x4x4xi32> to {view}
      %parts:6 = memref.extract_strided_metadata %s
        : {view} -> memref<i32>, index, index, index, index, index
      vector.print %parts#4 : index
      return
    }}"""
    assert printed_by(text) == f"{expected}\n"
