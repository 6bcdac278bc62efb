"""Loads machine code and calls it."""

import numpy as np
from iree.compiler import ir

from tilewright.ir.constants import NO_WEIGHTS, Weights
from tilewright.ir.context import clone_module, new_context
from tilewright.ir.printing import print_module
from tilewright.runtime import native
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
    "load",
    "usable_threads",
    "warm_up",
]

WARM_UP = """
func.func @matmul(%a: memref<2x2xf32>, %b: memref<2x2xf32>, %c: memref<2x2xf32>) {
  linalg.matmul ins(%a, %b : memref<2x2xf32>, memref<2x2xf32>) outs(%c : memref<2x2xf32>)
  return
}
"""

# `load(code, weights, pool=...)`. A `Kernel` around it is called faster, through numba.
load = LoadedCode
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
    loaded = load(code, weights)
    return Kernel(code, lambda: loaded, lambda: print_module(copy))


def build_for_gpu(
    module: ir.Module, entry: str | None, target: Target, weights: Weights = NO_WEIGHTS
) -> DeviceKernel:
    with module.context:
        copy = clone_module(module)
    linked = alone(compile_code(module, entry, target), weights)
    return DeviceKernel(linked, lambda: print_module(copy))


def warm_up(*, with_numba: bool) -> None:
    """Does what only a process's first kernel needs. Starts no threads."""
    for name in native.PARTS:
        native.address(name)
    if with_numba:
        kernel = build(ir.Module.parse(WARM_UP, new_context()))
        kernel(*np.zeros((3, 2, 2), np.float32))
