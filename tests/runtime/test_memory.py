"""Loops free the buffers that they replace, and a kernel is freed once nothing can call it."""

import ctypes
import gc
import weakref

import numba
import numpy as np
import pytest

from tests.support.kernels import kernel_of
from tilewright.settings import limits

T, M = "tensor<?xf32>", "memref<64xf32>"
TRIPS = 20_000
START = """%c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %one = arith.constant 1.0 : f32"""
# %new is one more than %old, and has another size on each trip.
ON_TENSORS = f"""%odd = arith.remui %i, %c2 : index
  %size = arith.addi %odd, %c1 : index
  %e = tensor.empty(%size) : {T}
  %v = tensor.extract %old[%c0] : {T}
  %w = arith.addf %v, %one : f32
  %new = linalg.fill ins(%w : f32) outs(%e : {T}) -> {T}"""
ON_MEMREFS = f"%new = func.call @next(%old) : ({M}) -> {M}"
NEXT = f"""func.func private @next(%old: {M}) -> {M} {{
  {START}
  %new = memref.alloc() : {M}
  %v = memref.load %old[%c0] : {M}
  %w = arith.addf %v, %one : f32
  memref.store %w, %new[%c0] : {M}
  return %new : {M}
}}"""
LOOPS = {
    "while": """%n2, %r = scf.while (%i = %c0, %old = %x) : (index, TYPE) -> (index, TYPE) {
      %go = arith.cmpi slt, %i, %n : index
      scf.condition(%go) %i, %old : index, TYPE
    } do { ^bb0(%i: index, %old: TYPE):
      BODY
      %j = arith.addi %i, %c1 : index
      scf.yield %j, %new : index, TYPE
    }""",
    "for": """%r = scf.for %i = %c0 to %n step %c1 iter_args(%old = %x) -> TYPE {
      BODY
      scf.yield %new : TYPE
    }""",
    "affine": """%r = affine.for %i = 0 to %n iter_args(%old = %x) -> TYPE {
      BODY
      affine.yield %new : TYPE
    }""",
    "if": """%r = scf.for %i = %c0 to %n step %c1 iter_args(%p = %x) -> TYPE {
      %s = scf.for %k = %c0 to %c2 step %c1 iter_args(%old = %p) -> TYPE {
        %first = arith.cmpi eq, %k, %c0 : index
        %either = scf.if %first -> TYPE { BODY scf.yield %new : TYPE }
          else { scf.yield %old : TYPE }
        scf.yield %either : TYPE
      }
      scf.yield %s : TYPE
    }""",
    "branches": """cf.br ^head(%c0, %x : index, TYPE)
    ^head(%i: index, %old: TYPE):
      %go = arith.cmpi slt, %i, %n : index
      cf.cond_br %go, ^trip, ^done(%old : TYPE)
    ^trip:
      BODY
      %j = arith.addi %i, %c1 : index
      cf.br ^head(%j, %new : index, TYPE)
    ^done(%r: TYPE):""",
}


@pytest.fixture
def little_memory(monkeypatch):
    """Room for some buffers, and not for one from each trip."""
    monkeypatch.setenv("TILEWRIGHT_MAX_MEMORY_BYTES", str(1 << 14))
    limits.cache_clear()
    yield
    limits.cache_clear()


@pytest.mark.parametrize(
    ("loop", "type_"),
    [(loop, type_) for loop in LOOPS for type_ in (T, M) if (loop, type_) != ("branches", T)],
)
def test_a_loop_frees_what_it_replaces(loop, type_, little_memory):
    body = ON_TENSORS if type_ == T else ON_MEMREFS
    text = f"""{NEXT}
    func.func @f(%x: TYPE, %n: index) -> TYPE {{ {START}\n{LOOPS[loop]}\nreturn %r : TYPE }}"""
    kernel = kernel_of(text.replace("BODY", body).replace("TYPE", type_), "f")
    assert kernel(np.zeros(64, np.float32), TRIPS)[0] == TRIPS


@pytest.mark.parametrize("threads", [1, 2])
def test_a_thread_frees_only_its_own_buffers(threads, little_memory):
    inner = LOOPS["for"].replace("BODY", ON_MEMREFS).replace("TYPE", M)
    text = f"""{NEXT}
    func.func @f(%x: {M}, %n: index, %out: memref<200xf32>) {{ {START}
      scf.forall (%row) in (200) {{
        {inner}
        %last = memref.load %r[%c0] : {M}
        memref.store %last, %out[%row] : memref<200xf32>
      }}
      return
    }}"""
    out = np.zeros(200, np.float32)
    kernel_of(text, "f", threads)(np.zeros(64, np.float32), 300, out)
    assert set(out) == {300}


def adding(number):
    return kernel_of(f"""func.func @f(%x: f64) -> f64 {{
      %n = arith.constant {number}.0 : f64
      %r = arith.addf %x, %n : f64
      return %r : f64
    }}""")


def is_gone(reference):
    # numba lets go of a function's parts in turns.
    for _ in range(3):
        gc.collect()
    return reference() is None


def test_a_bound_kernel_is_freed_when_it_is_dropped():
    kernel = adding(1)
    code, function = weakref.ref(kernel.loaded), kernel.function
    del kernel
    assert not is_gone(code)
    assert function(1.0) == 2
    del function
    assert is_gone(code)


def test_compiled_callers_keep_the_kernel_for_as_long_as_they_live():
    kernel = adding(2)
    code, names = weakref.ref(kernel.loaded), {"add": kernel.function}
    names["inner"] = numba.njit(eval("lambda x: add(x)", names))
    outer = numba.njit(eval("lambda x: inner(inner(x))", names))
    assert outer(1.0) == 5
    del kernel, names["add"], names["inner"]
    assert not is_gone(code)
    assert outer(2.0) == 6
    del outer
    numba.njit(lambda: 0)()
    assert is_gone(code)


def test_kernels_of_one_signature_share_a_caller_that_takes_them_as_an_argument():
    apply = numba.njit(lambda function, x: function(x))
    assert [apply(adding(n).function, 1.0) for n in (1, 2)] == [2, 3]
    assert len(apply.signatures) == 1


class MallocFigures(ctypes.Structure):
    _fields_ = (("others", ctypes.c_size_t * 7), ("used", ctypes.c_size_t * 3))


def test_compiling_leaves_nothing_behind():
    figures = ctypes.CDLL(None).mallinfo2
    figures.restype = MallocFigures

    def bytes_after(count):
        for number in range(count):
            assert adding(number).function(1.0) == number + 1
        gc.collect()
        return figures().used[0]

    before = bytes_after(10)
    assert bytes_after(40) - before < 40 * 8192
