"""PTX for NVIDIA's GPUs."""

from tilewright.backends.cuda.compilation import compile_module
from tilewright.backends.cuda.device_code import DeviceCode

__all__ = ["DeviceCode", "compile_module"]
