"""What a child gives up before it reads its request."""

import ctypes.util
import os
import resource
import sys
from collections.abc import Collection
from pathlib import Path

import tilewright
from tilewright import cuda
from tilewright.cuda.device import open_context
from tilewright.jobs.sandbox import linux
from tilewright.settings import limits
from tilewright.strategy import library
from tilewright.targets.cores import quota_files

if linux.IS_LINUX:
    from tilewright.jobs.sandbox import syscalls

_SYSTEM_PATHS = (
    "/lib",
    "/lib64",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/etc/ld.so.cache",
    "/proc/self",
    "/proc/cpuinfo",
    "/sys/devices/system/cpu",
)
_DRIVER_PATHS = (
    "/proc/driver/nvidia",
    "/proc/devices",
    "/proc/sys/vm",
    "/sys/bus/pci",
    "/sys/devices",
    "/sys/module",
    "/usr/local/nvidia",
)


def confine(files: Collection[Path], *, with_gpu: bool = False) -> None:
    """`files` are those of the request."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not linux.IS_LINUX:
        return
    linux.die_with_parent()
    # It would start programs. NVIDIA's bindings call it, and without an answer ask the loader.
    ctypes.util.find_library = lambda name: None
    # When the machine runs short, the kernel should end this child rather than the worker.
    Path("/proc/self/oom_score_adj").write_text("1000")
    files = [file for file in files if file.is_file()]  # A folder would open all that is in it.
    devices = list(Path("/dev").glob("nvidia*")) if with_gpu else []
    readable = [*_code_and_machine_facts(), *files, *map(Path, _DRIVER_PATHS if devices else ())]
    if linux.has_landlock():
        linux.restrict_files(readable, devices)
    # After Landlock, which binds only threads that start later, and before the filter.
    if devices and cuda.find_card():
        open_context()
        _limit_memory(resource.RLIMIT_DATA, 0)
        syscalls.restrict(with_gpu=True, may_open_devices=linux.has_landlock())
    else:
        _limit_memory(resource.RLIMIT_AS, sum(file.stat().st_size for file in files))
        syscalls.restrict()


def _limit_memory(kind: int, file_bytes: int) -> None:
    """The limit counts what the request adds to the libraries and to its files, once mapped.

    A GPU's driver reserves addresses without end, so there only private memory can be counted.
    """
    pages = Path("/proc/self/statm").read_text().split()[0 if kind == resource.RLIMIT_AS else 5]
    most = int(pages) * resource.getpagesize() + file_bytes + limits().max_memory_bytes
    inherited, _ = resource.getrlimit(kind)
    if inherited != resource.RLIM_INFINITY:
        most = min(most, inherited)
    resource.setrlimit(kind, (most, most))


def _code_and_machine_facts() -> list[Path]:
    packages = [*sys.path, *tilewright.__path__, str(library.folder())]
    libraries = [f"{sys.base_prefix}/lib", *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
    quotas = [str(file) for files in quota_files() for file in files]
    return [Path(path) for path in (*packages, *libraries, *quotas, *_SYSTEM_PATHS) if path]
