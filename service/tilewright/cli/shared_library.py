"""Links an exported object into a shared library, with the linker in the MLIR wheel."""

import importlib.metadata
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tilewright.errors import InternalError

LINKER = "iree/compiler/_mlir_libs/iree-lld"
SONAMES = {"c": "libc.so.6", "m": "libm.so.6", "pthread": "libpthread.so.0", "blas": "libblas.so.3"}
# By the object's `e_machine`.
EMULATIONS = {62: "elf_x86_64", 183: "aarch64linux"}


def linked(object_file: bytes, soname: str, libraries: Sequence[str]) -> bytes:
    """Empty stand-ins name the libraries that it needs, so the target's own need not be here."""
    linker = str(importlib.metadata.distribution("iree-base-compiler").locate_file(LINKER))
    emulation = EMULATIONS[int.from_bytes(object_file[18:20], "little")]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)

        def link(output: str, name: str, *inputs: str) -> None:
            options = ["-flavor", "gnu", "-m", emulation, "-shared", "-z", "now", "--eh-frame-hdr"]
            command = [linker, *options, f"--soname={name}", "-o", output, *inputs]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            if done.returncode:
                raise InternalError(f"the linker failed: {done.stderr}")

        (folder / "kernel.o").write_bytes(object_file)
        (folder / "empty").touch()
        needed = [SONAMES[name] for name in (*libraries, "c")]
        for name in needed:
            link(name, name, "--format=binary", "empty")
        link("kernel.so", soname, "kernel.o", *needed)
        return (folder / "kernel.so").read_bytes()
