"""Runs GPU programs. It needs only NumPy, ml_dtypes and cuda-bindings: no MLIR and no compiler."""

import os

from tilewright.cuda import archive
from tilewright.cuda.device import Device, DeviceError, find_card
from tilewright.cuda.dlpack import DeviceArray
from tilewright.cuda.program import Program

__all__ = ["Device", "DeviceArray", "DeviceError", "Program", "find_card", "load"]


def load(path: str | os.PathLike[str]) -> Program:
    """Puts what `tilewright export` saved on the first GPU."""
    return Program(*archive.read(path), Device())
