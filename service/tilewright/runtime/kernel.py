"""A compiled function."""

import contextlib
import ctypes
import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numba
import numpy as np
from iree.compiler import ir
from numba.core.errors import NumbaError

from tilewright.backends.cpu import codegen, state
from tilewright.backends.cpu.indices import wrapped
from tilewright.backends.cpu.signature import Signature, Slot
from tilewright.ir.printing import print_module
from tilewright.protocol import Verification
from tilewright.runtime import wrapper
from tilewright.runtime.binding import Bound
from tilewright.runtime.loading import POINTER, Code, runtime_function


class Kernel:
    """Called with NumPy arrays and numbers. Memrefs change in place; tensors never do."""

    def __init__(self, module: ir.Module, code: Code, signature: Signature) -> None:
        self.verification = Verification(status="off")
        self._module = module
        self._code = code
        self.target = code.target
        self._signature = signature
        self.strided_accesses = code.strided_accesses
        self._fail = code.fail
        self._words = np.array([code.address, id(self._fail)], np.int64)
        self._handle = self._words.ctypes.data
        self._call = wrapper.dispatcher(signature)
        slots = signature.parameters + signature.results
        self._has_halves = any(slot.element in ("f16", "bf16") for slot in slots)

    def __call__(self, *arguments: Any) -> Any:
        """Returns None, the one result, or a tuple."""
        try:
            if not self._has_halves:
                return self._call(self._handle, *arguments)
            return self._restored(self._call(self._handle, *self._carried(arguments)))
        except (NumbaError, NotImplementedError, ValueError):
            self._check_types(self._carried(arguments))
            raise

    @functools.cached_property
    def function(self) -> Bound:
        """The kernel for `@njit` code to call. It takes f16 and bf16 arrays as uint16 views."""
        return Bound(self._signature, self._handle, (self._words, self._fail))

    @functools.cached_property
    def ir(self) -> str:
        return print_module(self._module)

    @functools.cached_property
    def llvm(self) -> str:
        return str(self._code.optimized())

    @functools.cached_property
    def asm(self) -> str:
        return str(codegen.machine(self.target).emit_assembly(self._code.optimized()))

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[None]:
        """For verification: the clock counts its readings, and globals start and end as new."""
        self._code.reset_globals()
        self._code.clock.readings = 0
        try:
            yield
        finally:
            self._code.clock.readings = None
            self._code.reset_globals()

    @property
    def has_read_the_clock(self) -> bool:
        return self._code.clock.was_read

    def take_output(self) -> str:
        """What the kernel has printed since the last time."""
        return self._code.output.take()

    def timer(self, *arguments: Any) -> Callable[[int], float]:
        """`timer(calls)` returns the seconds that so many calls take, made from compiled code.

        Their results and what they print are dropped.
        """
        carried = self._carried(arguments)
        self._check_types(carried)
        pairs = zip(self._signature.parameters, carried, strict=True)
        words = np.array([word for pair in pairs for word in _words(*pair)], np.int64)
        details = np.zeros(state.MAX_DETAILS, np.int64)
        repeat = runtime_function(
            "repeat", ctypes.c_int32, POINTER, POINTER, POINTER, ctypes.c_int64
        )
        code, addresses = self._code, (words.ctypes.data, details.ctypes.data)

        def timer(calls: int, _kept_alive: object = (words, carried)) -> float:
            code.output.is_muted = True
            start = time.perf_counter()
            status = repeat(code.address, *addresses, calls)
            seconds = time.perf_counter() - start
            code.output.is_muted = False
            if status:
                code.fail(status, *details.tolist())
            return seconds

        return timer

    def _carried(self, arguments: Sequence[Any]) -> list[Any]:
        """The arguments in types that numba knows."""
        carried = list(arguments)
        for number, (slot, value) in enumerate(
            zip(self._signature.parameters, arguments, strict=False)
        ):
            if slot.is_half_array and isinstance(value, np.ndarray):
                if value.dtype != slot.dtype:
                    raise wrapper.mismatch(number, slot, f"an array of {value.dtype}")
                carried[number] = value.view(slot.carrier)
            elif slot.is_float and isinstance(value, np.generic) and value.dtype == slot.dtype:
                carried[number] = float(value.astype(np.float64))
        return carried

    def _restored(self, returned: Any) -> Any:
        slots = self._signature.results
        values = [returned] if len(slots) == 1 else returned or ()
        pairs = zip(slots, values, strict=True)
        results = tuple(v.view(slot.dtype) if slot.is_half_array else v for slot, v in pairs)
        return results[0] if len(slots) == 1 else results or None

    def _check_types(self, arguments: Sequence[Any]) -> None:
        wrapper.check_types(self._signature, [_numba_type(value) for value in arguments])


def _numba_type(value: Any) -> Any:
    """For a value that numba does not know: its description."""
    try:
        return numba.typeof(value)
    except (NumbaError, ValueError):
        return f"{type(value).__name__} {getattr(value, 'dtype', '')}".strip()


def _words(slot: Slot, value: Any) -> list[int]:
    if slot.rank is not None:
        return [value.ctypes.data, *value.shape, *value.strides]
    return [int(np.float64(value).view(np.int64)) if slot.is_float else wrapped(int(value))]
