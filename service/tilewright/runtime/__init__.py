"""Compiles MLIR to machine code."""

import numpy as np
from iree.compiler import ir
from numba.core.compiler_lock import global_compiler_lock

from tilewright.backends.cpu.threads import usable_threads
from tilewright.backends.cpu.translation import translate
from tilewright.ir.constants import NO_WEIGHTS, Weights
from tilewright.ir.context import clone_module, new_context
from tilewright.runtime.kernel import Kernel
from tilewright.runtime.loading import Code
from tilewright.targets import Target, host

__all__ = ["Kernel", "build", "usable_threads", "warm_up"]

WARM_UP = """
func.func @matmul(%a: memref<2x2xf32>, %b: memref<2x2xf32>, %c: memref<2x2xf32>) {
  linalg.matmul ins(%a, %b : memref<2x2xf32>, memref<2x2xf32>) outs(%c : memref<2x2xf32>)
  return
}
"""


def build(
    module: ir.Module,
    entry: str | None = None,
    threads: int = 1,
    *,
    target: Target | None = None,
    checked: bool = True,
    weights: Weights = NO_WEIGHTS,
) -> Kernel:
    """Compiles a copy of the module. `checked=False` is for measuring what the checks cost."""
    threads = usable_threads(threads)
    unit, signature = translate(
        module,
        entry,
        target or host(),
        threads=threads,
        checked=checked,
        exported=False,
        weights=weights,
    )
    with global_compiler_lock, module.context:
        return Kernel(clone_module(module), Code(unit), signature)


def warm_up() -> None:
    """Does what only a process's first kernel needs. Starts no threads, so a fork may follow."""
    kernel = build(ir.Module.parse(WARM_UP, new_context()))
    kernel(*np.zeros((3, 2, 2), np.float32))
