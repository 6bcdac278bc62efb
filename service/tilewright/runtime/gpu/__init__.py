"""Compiles for a GPU, and calls the code there or in its emulation."""

from iree.compiler import ir

from tilewright.backends.cuda import DeviceCode, compile_module
from tilewright.runtime.gpu.kernel import DeviceKernel, in_both_orders
from tilewright.runtime.gpu.linking import alone, linked
from tilewright.schedule.gpu_lowering import lowered
from tilewright.targets import Target

__all__ = ["DeviceCode", "DeviceKernel", "alone", "compile_code", "in_both_orders", "linked"]


def compile_code(module: ir.Module, entry: str | None, target: Target) -> DeviceCode:
    """The module stays as it is."""
    return compile_module(lowered(module, entry, target), target)
