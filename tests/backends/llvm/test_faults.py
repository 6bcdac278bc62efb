"""Each way out of a program's memory ends in an error at the op's line, and only then."""

import functools

import numpy as np
import pytest

from tests.support.kernels import assert_faults, kernel_of
from tilewright.errors import InputError
from tilewright.settings import limits

# Each case is one branch of one kernel: (body, words of the error, an `%n` that passes, others).
CASES = {
    "load": ("memref.load %m[%n] : memref<?xf32> // faults", "outside dimension 0", 7, [8, -1]),
    "store": ("memref.store %x, %m[%n] : memref<?xf32> // faults", "of size 8", 0, [8, -(2**63)]),
    "loop": (
        """scf.for %i = %c0 to %n step %c1 {
             memref.store %x, %m[%i] : memref<?xf32> // faults
           }""",
        "out of bounds",
        8,
        [9, 2**62],
    ),
    "loop_that_never_runs": (
        """scf.for %i = %c0 to %n step %c1 {
             memref.store %x, %m[%c9] : memref<?xf32> // faults
           }""",
        "index 9",
        0,
        [1],
    ),
    "guarded_access_in_a_loop": (
        """scf.for %i = %c0 to %c9 step %c1 {
             %inside = arith.cmpi slt, %i, %n : index
             scf.if %inside {
               memref.store %x, %m[%i] : memref<?xf32> // faults
             }
           }""",
        "index 8",
        8,
        [9],
    ),
    "falling_index": (
        """%start = affine.min affine_map<()[n] -> (n, 100)>()[%n]
           affine.for %i = 0 to 4 {
             %j = arith.subi %start, %i : index
             memref.load %m[%j] : memref<?xf32> // faults
           }""",
        "out of bounds",
        3,
        [2, 8],
    ),
    "affine": (
        "affine.load %m[symbol(%n) * 2 + 1] : memref<?xf32> // faults",
        "affine.load is out of bounds",
        3,
        [4],
    ),
    "dividend_that_wraps": (
        """%clamped = arith.maxsi %n, %c0 : index
           %small = arith.minsi %clamped, %c7 : index
           %huge = affine.apply affine_map<()[s] -> (s * 0x400000000000000)>()[%small]
           %i = affine.apply affine_map<()[t] -> (t * 8 floordiv 0x400000000000000)>()[%huge]
           %wide = memref.alloca() : memref<64xf32>
           memref.load %wide[%i] : memref<64xf32> // faults""",
        "index -32",
        3,
        [4],
    ),
    "subview": (
        "memref.subview %m[%n] [4] [1] : memref<?xf32> to !view // faults",
        "4 elements from index",
        4,
        [5, -1, 2**63 - 1],
    ),
    "subview_size": (
        "memref.subview %m[0] [%n] [1] : memref<?xf32> to memref<?xf32, strided<[1]>> // faults",
        "size",
        0,
        [9, -1],
    ),
    "subview_stride": (
        "memref.subview %m[1] [3] [%n] : memref<?xf32> to "
        "memref<3xf32, strided<[?], offset: 1>> // faults",
        "in steps of",
        3,
        [4, -1, -(2**63)],
    ),
    "cast_size": (
        """%a = memref.alloc(%n) : memref<?xf32>
           memref.cast %a : memref<?xf32> to memref<5xf32> // faults""",
        "needs size 5",
        5,
        [4, 6],
    ),
    "cast_stride": (
        """%a = memref.subview %m[0] [2] [%n] : memref<?xf32> to memref<2xf32, strided<[?]>>
           memref.cast %a : memref<2xf32, strided<[?]>> to memref<2xf32> // faults""",
        "needs stride 1",
        1,
        [2],
    ),
    "cast_rank": (
        """%a = memref.alloc() : memref<2x2xf32>
           %u = memref.cast %a : memref<2x2xf32> to memref<*xf32>
           scf.if %positive {
             memref.cast %u : memref<*xf32> to memref<?xf32> // faults
           }""",
        "needs rank 1",
        0,
        [1],
    ),
    "reinterpret": (
        "memref.reinterpret_cast %m to offset: [%n], sizes: [4], strides: [1] "
        ": memref<?xf32> to !view // faults",
        "allocation of 32 bytes",
        4,
        [5, -1, 2**61],
    ),
    "view": (
        """%bytes = memref.alloca() : memref<16xi8>
           memref.view %bytes[%n][] : memref<16xi8> to memref<2xf32> // faults""",
        "byte",
        8,
        [12, -4, 1],
    ),
    "expand": (
        "memref.expand_shape %m [[0, 1]] output_shape [%n, 4] "
        ": memref<?xf32> into memref<?x4xf32> // faults",
        "cannot",
        2,
        [3, 2**62 + 2],
    ),
    "collapse": (
        """%a = memref.alloc() : memref<4x4xf32>
           %b = memref.subview %a[0, 0] [2, %n] [1, 1]
             : memref<4x4xf32> to memref<2x?xf32, strided<[4, 1]>>
           memref.collapse_shape %b [[0, 1]] // faults
             : memref<2x?xf32, strided<[4, 1]>> into memref<?xf32, strided<[?]>>""",
        "gaps",
        4,
        [3],
    ),
    "dim": ("memref.dim %m, %n : memref<?xf32> // faults", "the rank is 1", 0, [1, -1]),
    "copy": (
        """%a = memref.alloc(%n) : memref<?xf32>
           memref.copy %a, %m : memref<?xf32> to memref<?xf32> // faults""",
        "must be equal",
        8,
        [7, 9],
    ),
    "alloc": ("memref.alloc(%n) : memref<?x4xf32> // faults", "", 0, [-1, 2**40, 2**62]),
    "alloca": ("memref.alloca(%n) : memref<?xf32> // faults", "MAX_BUFFER_BYTES", 2**22, [2**40]),
    "use_after_free": (
        """%a = memref.alloc() : memref<4xf32>
           %v = memref.subview %a[1] [2] [1]
             : memref<4xf32> to memref<2xf32, strided<[1], offset: 1>>
           scf.if %positive { memref.dealloc %a : memref<4xf32> }
           %same_block_again = memref.alloc() : memref<4xf32>
           memref.load %v[%c0] : memref<2xf32, strided<[1], offset: 1>> // faults""",
        "was freed",
        0,
        [1],
    ),
    "freed_in_an_earlier_iteration": (
        """%a = memref.alloc() : memref<4xf32>
           scf.for %i = %c0 to %n step %c1 {
             memref.load %a[%c0] : memref<4xf32> // faults
             func.call @free(%a) : (memref<4xf32>) -> ()
           }""",
        "was freed",
        1,
        [2],
    ),
    "double_free": (
        """%a = memref.alloc() : memref<4xf32>
           scf.if %positive { func.call @free(%a) : (memref<4xf32>) -> () }
           memref.dealloc %a : memref<4xf32> // faults""",
        "freed before",
        0,
        [1],
    ),
    "free_of_an_argument": (
        "scf.if %positive { memref.dealloc %m : memref<?xf32> } // faults",
        "does not come from",
        0,
        [1],
    ),
    "constant": (
        """%g = memref.get_global @fixed : memref<f32>
           scf.if %positive { memref.store %x, %g[] : memref<f32> } // faults""",
        "writes to a constant",
        0,
        [1],
    ),
    "division": ("arith.remui %c9, %n : index // faults", "divides by zero", 2, [0]),
    "quotient": (
        """%minus = arith.constant -1 : index
           arith.divsi %n, %minus : index // faults""",
        "overflows",
        5,
        [-(2**63)],
    ),
    "affine_division": (
        "affine.apply affine_map<()[s] -> (9 mod s)>()[%n] // faults",
        "not positive",
        1,
        [0, -1],
    ),
    "step": ("scf.for %i = %c0 to %c9 step %n { } // faults", "not positive", 2**63 - 1, [0, -1]),
    "assert": ('cf.assert %positive, "100% {} wrong" // faults', "100% {} wrong", 1, [0]),
    "recursion": ("func.call @descend(%n) : (index) -> ()", "MAX_CALL_DEPTH", 900, [1001, -1]),
}
PROGRAM = """
!view = memref<4xf32, strided<[1], offset: ?>>
memref.global constant @fixed : memref<f32> = dense<1.0>
func.func @free(%a: memref<4xf32>) {{
  memref.dealloc %a : memref<4xf32>
  return
}}
func.func @descend(%n: index) {{
  %c0 = arith.constant 0 : index
  %less = affine.apply affine_map<()[n] -> (n - 1)>()[%n]
  %deeper = arith.cmpi ne, %n, %c0 : index
  scf.if %deeper {{ func.call @descend(%less) : (index) -> () }} // faults in recursion
  return
}}
func.func @main(%case: index, %n: index, %m: memref<?xf32>) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c7 = arith.constant 7 : index
  %c9 = arith.constant 9 : index
  %x = arith.constant 1.0 : f32
  %positive = arith.cmpi sgt, %n, %c0 : index
  scf.index_switch %case
  {cases}
  default {{ scf.yield }}
  return
}}
""".format(
    cases="\n".join(
        f"case {number} {{\n{body.replace('// faults', f'// faults in {name}')}\nscf.yield }}"
        for number, (name, (body, *_)) in enumerate(CASES.items())
    )
)


@pytest.fixture(scope="module")
def kernel():
    return kernel_of(PROGRAM)


@pytest.mark.parametrize("name", CASES)
def test_faults_only_past_the_edge(kernel, name):
    _, words, good, bad = CASES[name]
    guarded = np.zeros(24, np.float32)
    run = functools.partial(kernel, list(CASES).index(name))
    for n in bad:
        assert_faults(PROGRAM, functools.partial(run, n, guarded[8:16]), words, f"in {name}")
    run(good, guarded[8:16])
    assert not guarded[:8].any() and not guarded[16:].any()


@pytest.mark.parametrize(
    "use",
    [
        "memref.load %a[] : memref<f32>",
        "memref.copy %a, %b : memref<f32> to memref<f32>",
        "vector.transfer_read %a[], %x : memref<f32>, vector<f32>",
        "return %a : memref<f32>",
    ],
)
def test_a_use_straight_after_the_only_free(use):
    text = f"""func.func @main() -> memref<f32> {{
      %x = arith.constant 0.0 : f32
      %a = memref.alloc() : memref<f32>
      %b = memref.alloc() : memref<f32>
      memref.dealloc %a : memref<f32>
      {use} // faults
      {"" if "return" in use else "return %b : memref<f32>"}
    }}"""
    assert_faults(text, kernel_of(text), "was freed")


@pytest.mark.parametrize("size", [7, 9])
def test_a_structured_op_on_sizes_that_differ(size):
    text = """func.func @main(%a: memref<?xf32>, %b: memref<?xf32>) {
      linalg.copy ins(%a : memref<?xf32>) outs(%b : memref<?xf32>) // faults
      return
    }"""
    arrays = np.ones(size, np.float32), np.zeros(8, np.float32)
    assert_faults(text, lambda: kernel_of(text)(*arrays), "does not fit the other sizes")
    assert not arrays[1].any()


def test_recursion_with_large_frames_stops_before_the_stack_ends():
    text = """func.func private @printMemrefInd(memref<*xindex>)
    func.func @main(%i: index) {
      %frame = memref.alloca() : memref<30000xindex>
      memref.store %i, %frame[%i] : memref<30000xindex>
      %c5 = arith.constant 5 : index
      %j = memref.load %frame[%c5] : memref<30000xindex>
      %deeper = arith.cmpi eq, %i, %j : index
      scf.if %deeper { func.call @main(%j) : (index) -> () } // faults
      %any = memref.cast %frame : memref<30000xindex> to memref<*xindex>
      call @printMemrefInd(%any) : (memref<*xindex>) -> ()
      return
    }"""
    assert_faults(text, lambda: kernel_of(text)(5), "overflows the stack")


def test_returning_stack_memory_is_refused():
    text = """func.func @main() -> memref<f32> {
      %a = memref.alloca() : memref<f32>
      return %a : memref<f32> // faults
    }"""
    assert_faults(text, lambda: kernel_of(text), "returns stack memory")


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits(), "__dict__", vars(limits()).copy())
    vars(limits()).update(max_memory_bytes=1 << 20, max_output_bytes=100)


def test_leaks_end_at_the_memory_limit_and_with_the_call(small_limits):
    text = """func.func @main(%n: index) {
      %one = arith.constant 1 : index
      %scoped = memref.alloca(%n) : memref<?xf32>
      %leaked = memref.alloc() : memref<25000xf32> // faults
      %more = arith.cmpi sgt, %n, %one : index
      scf.if %more {
        %fewer = arith.subi %n, %one : index
        func.call @main(%fewer) : (index) -> ()
      }
      return
    }"""
    kernel = kernel_of(text)
    for _ in range(3):
        assert_faults(text, lambda: kernel(20), "TILEWRIGHT_MAX_MEMORY_BYTES")
        kernel(8)


def test_output_ends_at_its_limit(small_limits):
    text = """func.func @main(%n: index) {
      affine.for %i = 0 to %n {
        vector.print str "123456789\\n" // faults
      }
      return
    }"""
    kernel = kernel_of(text)
    kernel(10)
    assert kernel.take_output() == "123456789\n" * 10
    assert_faults(text, lambda: kernel(10**12), "TILEWRIGHT_MAX_OUTPUT_BYTES")
    assert len(kernel.take_output()) == 100


def test_a_huge_global_is_refused_before_it_is_made():
    text = """memref.global @g : memref<1000000x1000000xf32> = dense<1.0>
    func.func @main() {
      %g = memref.get_global @g : memref<1000000x1000000xf32>
      return
    }"""
    with pytest.raises(InputError, match=r"ir:3:.*TILEWRIGHT_MAX_BUFFER_BYTES"):
        kernel_of(text)
