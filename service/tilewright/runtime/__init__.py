"""Loads machine code and calls it."""

from iree.compiler import ir

from tilewright.ir.constants import NO_WEIGHTS, Weights
from tilewright.ir.context import clone_module
from tilewright.ir.printing import print_module
from tilewright.runtime.compiling import compile_object
from tilewright.runtime.gpu import DeviceKernel, alone, compile_code
from tilewright.runtime.kernel import Kernel
from tilewright.runtime.loading import LoadedCode
from tilewright.runtime.memory import Pool
from tilewright.targets import Target, host
from tilewright.targets.cores import usable_threads

__all__ = [
    "AnyKernel",
    "DeviceKernel",
    "Kernel",
    "LoadedCode",
    "Pool",
    "build",
    "build_for_gpu",
    "compile_object",
    "usable_threads",
]

AnyKernel = Kernel | DeviceKernel


def build(
    module: ir.Module,
    entry: str | None = None,
    threads: int = 1,
    *,
    target: Target | None = None,
    checked: bool = True,
    weights: Weights = NO_WEIGHTS,
) -> Kernel:
    """Compiles and loads, by default for this CPU. Threads are cut to those that it can run."""
    code = compile_object(module, entry, target or host(), usable_threads(threads), checked=checked)
    with module.context:
        copy = clone_module(module)
    loaded = LoadedCode(code, weights)
    return Kernel(code, lambda: loaded, lambda: print_module(copy))


def build_for_gpu(
    module: ir.Module, entry: str | None, target: Target, weights: Weights = NO_WEIGHTS
) -> DeviceKernel:
    with module.context:
        copy = clone_module(module)
    linked = alone(compile_code(module, entry, target), weights)
    return DeviceKernel(linked, lambda: print_module(copy))
