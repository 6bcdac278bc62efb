"""Many small cases of vector code in one kernel, each with the array that it must give."""

import ctypes
import itertools
import mmap

import numpy as np

from tests.support import cpus
from tests.support.kernels import kernel_of, parse
from tilewright.ir.types import DTYPES
from tilewright.runtime import compile_object

ELEMENTS = {dtype: name for name, dtype in DTYPES.items() if name != "index"}
PROT_NONE = 0
ARENA_BYTES = 1 << 24
ARENA = f"memref<{ARENA_BYTES}xi8>"


def shaped(kind, shape, element):
    element = element if isinstance(element, str) else ELEMENTS[np.dtype(element)]
    return f"{kind}<{''.join(f'{size}x' for size in shape)}{element}>"


def vector_type(array):
    return shaped("vector", array.shape, array.dtype)


def memref_type(array):
    return shaped("memref", array.shape, array.dtype)


class Arena:
    """One argument for many arrays, which compiles faster. A guard page follows each of them."""

    def __init__(self, name):
        self.name, self._used = name, 0
        self.memory = np.frombuffer(mmap.mmap(-1, ARENA_BYTES), np.int8)

    def add(self, array):
        """A copy of the array, and its offset."""
        end = self._used + -(-array.nbytes // mmap.PAGESIZE) * mmap.PAGESIZE
        self._used = end + mmap.PAGESIZE
        assert self._used <= ARENA_BYTES
        guard = ctypes.c_void_p(self.memory.ctypes.data + end)
        assert ctypes.CDLL(None).mprotect(guard, mmap.PAGESIZE, PROT_NONE) == 0
        copy = self.memory[end - array.nbytes : end].view(array.dtype).reshape(array.shape)
        copy[...] = array
        return copy, end - array.nbytes


class Cases:
    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.lines, self.arrays, self.expected = [], {}, []
        self._inputs, self._outputs = Arena("%inputs"), Arena("%outputs")
        self._names = (f"%v{number}" for number in itertools.count())

    def numbers(self, shape, dtype=np.float32):
        """Integers over their whole range; floats small and whole, so that sums are exact."""
        if np.issubdtype(dtype, np.integer):
            info = np.iinfo(dtype)
            return self.random.integers(info.min, info.max, shape, dtype, endpoint=True)
        if dtype == np.bool_:
            return np.asarray(self.random.random(shape) < 0.5)
        return np.asarray(self.random.integers(-4, 5, shape)).astype(dtype)

    def op(self, text, results=1):
        name = next(self._names)
        self.lines.append(f"{name}:{results} = {text}" if results > 1 else f"{name} = {text}")
        return name

    def memref(self, array, arena=None):
        arena = arena or self._inputs
        copy, offset = arena.add(np.asarray(array))
        at = f"{arena.name}[{self.index(offset)}][]"
        name = self.op(f"memref.view {at} : {ARENA} to {memref_type(copy)}")
        self.arrays[name] = copy
        return name

    def index(self, number, dynamic=False):
        if not dynamic:
            return self.op(f"arith.constant {number} : index")
        return self.op(f"arith.index_cast {self.scalar(np.int64(number))} : i64 to index")

    def indices(self, numbers, dynamic=False):
        return ", ".join(self.index(number, dynamic) for number in numbers)

    def scalar(self, number):
        return self.op(f"memref.load {self.memref(number)}[] : {memref_type(number)}")

    def vector(self, array, held=False):
        """A lazy read of the array or, if `held`, one that is in registers before it is used."""
        at = f"{self.memref(array)}[{self.indices([0] * array.ndim)}]"
        name = self.op(f"vector.load {at} : {memref_type(array)}, {vector_type(array)}")
        if held:
            zero = np.int8(0)
            self.lines.append(
                f"memref.store {self.scalar(zero)}, {self.memref(zero)}[] : memref<i8>"
            )
        return name

    def box(self, counts, shape, dynamic=False):
        """A `vector.create_mask`, and its flags."""
        flags = np.zeros(shape, bool)
        flags[tuple(slice(max(count, 0)) for count in counts)] = True
        operands = self.indices(counts, dynamic)
        return self.op(f"vector.create_mask {operands} : {vector_type(flags)}"), flags

    def expect(self, name, wanted, scalar=False):
        """The value of that name is this array."""
        wanted, case = np.asarray(wanted), self.lines[-1]
        memref = self.memref(self.numbers(wanted.shape, wanted.dtype), self._outputs)
        at = f"{name}, {memref}[{self.indices([0] * wanted.ndim)}] : {memref_type(wanted)}"
        store = f"memref.store {at}" if scalar else f"vector.store {at}, {vector_type(wanted)}"
        self.lines.append(store)
        self.expected.append((self.arrays[memref], wanted, case))

    def expect_memory(self, memref, wanted):
        self.expected.append((self.arrays[memref], wanted, self.lines[-1]))

    def text(self):
        body = "\n".join(self.lines)
        return f"func.func @cases(%inputs: {ARENA}, %outputs: {ARENA}) {{\n{body}\nreturn\n}}"

    def run(self, cpu="host"):
        kernel_of(self.text(), cpu=cpu)(self._inputs.memory, self._outputs.memory)

    def check(self, cpu="host"):
        self.run(cpu)
        assert self.expected
        for actual, wanted, case in self.expected:
            np.testing.assert_array_equal(actual, wanted, case, strict=True)


def assembly(text, cpu):
    return compile_object(parse(text), None, cpus.target(cpu)).asm
