"""From a module in any state to object code."""

from iree.compiler import ir

from tilewright.backends.cpu import ObjectCode, compile_module
from tilewright.schedule.final_lowering import lowered
from tilewright.targets import Target


def compile_object(
    module: ir.Module, entry: str | None, target: Target, threads: int = 1, *, checked: bool = True
) -> ObjectCode:
    """The module stays as it is. `checked=False` is for measuring what the checks cost."""
    return compile_module(lowered(module, target), entry, target, threads, checked=checked)
