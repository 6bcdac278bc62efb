"""Evaluates programs on buffers that NumPy would take too long for, or whose ops it lacks.

Each op becomes the plainest scalar loop that says what it means. Vectors are small buffers, and
floats are f64 that are rounded after each op. LLVM makes machine code of that.
"""

import ctypes
import weakref
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from iree.compiler import ir
from llvmlite import binding

from tilewright.verify.reference.failures import TooSlowError, UnsupportedError
from tilewright.verify.reference.interpreter import Evaluation, Work
from tilewright.verify.reference.native import control, memory, scalars, transfers, vectors  # noqa: F401 - each registers its ops
from tilewright.verify.reference.native.host import CALLBACK, Host
from tilewright.verify.reference.native.writer import COUNTED, OUT_OF_FUEL, Writer
from tilewright.verify.reference.reading import Array
from tilewright.verify.reference.unknowns import MOST_MARKS, Unknowns

# Loop trips, at about two nanoseconds each.
FUEL = 4_000_000_000
TRIPS_PER_STEP = 5000
# What memory holds before it is written, in two runs. A value that differs depends on that.
GARBAGE = (0x7F, 0x3C)


class NativeReference:
    def __init__(
        self, module: ir.Module, function: ir.Operation, weights: Mapping[str, Array]
    ) -> None:
        with module.context:
            self._writer = writer = Writer(module, weights)
            try:
                writer.write_entry(function)
            except RecursionError:
                raise UnsupportedError("its calls nest too deeply") from None
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        cpu, features = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
        machine = binding.Target.from_default_triple().create_target_machine(cpu, features)
        parsed = binding.parse_assembly(str(writer.module), context := binding.create_context())
        self._engine = binding.create_mcjit_compiler(parsed, machine)
        # A cycle is freed in any order, and an engine that outlives its context kills the process.
        weakref.finalize(self, _close, self._engine, context).atexit = False
        passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(2))
        manager = passes.getModulePassManager()
        manager.run(parsed, passes)
        # llvmlite's own `close` frees nothing.
        binding.newpassmanagers.NewPassManager._dispose(manager)
        manager.detach()
        self._engine.finalize_object()
        types: tuple[Any, ...] = ctypes.c_void_p, ctypes.c_void_p, CALLBACK, *[ctypes.c_int64] * 3
        self._run = ctypes.CFUNCTYPE(ctypes.c_int32, *types)(
            self._engine.get_function_address("run")
        )

    def evaluate(self, arguments: Sequence[Array], variant: int | None) -> Evaluation:
        """As the NumPy reference does."""
        before = [argument.copy() for argument in arguments]
        first = self._once(arguments, variant, GARBAGE[0])
        if variant is None and self._writer.has_garbage:
            written = [argument.copy() for argument in arguments]
            for argument, values in zip(arguments, before, strict=True):
                if not np.array_equal(argument, values):
                    argument[...] = values
            second = self._once(arguments, variant, GARBAGE[1])
            ours, theirs = _arrays(second, arguments), _arrays(first, written)
            for array, other in zip(ours, theirs, strict=False):
                second.unknowns.marked(array, _differing(array, other))
            return second
        return first

    def _once(self, arguments: Sequence[Array], variant: int | None, garbage: int) -> Evaluation:
        host = Host(self._writer.services, garbage)
        words = np.array([word for it in arguments for word in _words(it)] or [0], np.int64)
        counts = np.zeros(1 + len(COUNTED), np.int64)
        seed = 0 if variant is None else variant + 1
        status = self._run(
            words.ctypes.data, counts.ctypes.data, host.callback, garbage, seed, FUEL
        )
        operations = +Counter(dict(zip(COUNTED, counts[1:].tolist(), strict=True)))
        if status == OUT_OF_FUEL:
            raise TooSlowError(operations.total())
        if status:
            raise host.failure or UnsupportedError("it reaches outside a buffer, or faults")
        work = Work(operations, steps=int(counts[0]) / TRIPS_PER_STEP)
        return Evaluation(host.results, host.printed, work, Unknowns())


def _close(engine: Any, context: Any) -> None:
    engine.close()
    context.close()


def _words(array: Array) -> list[int]:
    return [array.ctypes.data, *array.shape, *array.strides]


def _arrays(run: Evaluation, arguments: Sequence[Array]) -> list[Array]:
    return [*run.results, *arguments, *(it for it in run.printed if not isinstance(it, str))]


def _differing(array: Array, other: Array) -> Any:
    if array.shape != other.shape:
        return MOST_MARKS
    bits = f"u{array.itemsize}"
    return (array.view(bits) != other.view(bits)) * np.uint8(MOST_MARKS)
