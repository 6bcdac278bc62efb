"""Machine code for CPUs."""

from tilewright.backends.cpu.compilation import compile_module
from tilewright.backends.cpu.object_code import ObjectCode

__all__ = ["ObjectCode", "compile_module"]
