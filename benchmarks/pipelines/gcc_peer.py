"""The stencil in C, under gcc's best general flags."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

FLAGS = ["-O3", "-march=native"]


def heat(start, steps):
    """A call, and the array that it leaves its result in."""
    source = Path(__file__).with_name("heat.c")
    sizes = [f"-DN={len(start)}", f"-DSTEPS={steps}"]
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/heat.so"
        subprocess.run(["gcc", *FLAGS, *sizes, "-shared", "-fPIC", source, "-o", path], check=True)
        function = ctypes.CDLL(path).heat
    odd, even = start.copy(), start.copy()
    return lambda: function(*(it.ctypes for it in (start, odd, even))), odd if steps % 2 else even
