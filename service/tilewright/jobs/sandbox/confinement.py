"""What a child gives up before it reads its request."""

import os
import resource
import sys
from collections.abc import Collection
from pathlib import Path

import tilewright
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


def confine(files: Collection[Path]) -> None:
    """`files` are those of the request."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not linux.IS_LINUX:
        return
    linux.die_with_parent()
    files = [file for file in files if file.is_file()]  # A folder would open all that is in it.
    _limit_memory(sum(file.stat().st_size for file in files))
    if linux.has_landlock():
        linux.restrict_reading([*_code_and_machine_facts(), *files])
    syscalls.restrict()


def _limit_memory(file_bytes: int) -> None:
    """The limit counts what the request adds to the libraries and to its files, once mapped."""
    mapped_pages = int(Path("/proc/self/statm").read_text().split()[0])
    most = mapped_pages * resource.getpagesize() + file_bytes + limits().max_memory_bytes
    inherited, _ = resource.getrlimit(resource.RLIMIT_AS)
    if inherited != resource.RLIM_INFINITY:
        most = min(most, inherited)
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
    # When the machine runs short, the kernel should end this child rather than the worker.
    Path("/proc/self/oom_score_adj").write_text("1000")


def _code_and_machine_facts() -> list[Path]:
    packages = [*sys.path, *tilewright.__path__, str(library.folder())]
    libraries = [f"{sys.base_prefix}/lib", *os.environ.get("LD_LIBRARY_PATH", "").split(":")]
    quotas = [str(file) for files in quota_files() for file in files]
    return [Path(path) for path in (*packages, *libraries, *quotas, *_SYSTEM_PATHS) if path]
