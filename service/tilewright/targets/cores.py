"""How many cores this process may keep busy: its affinity, cut to its container's CPU quota."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

PROCESS = Path("/proc/self")
# Version 2 has both numbers in one file, and version 1 has a file for each.
QUOTA_FILES = {"cgroup2": ("cpu.max",), "cgroup": ("cpu.cfs_quota_us", "cpu.cfs_period_us")}
UNLIMITED = ("max", "-1")


def usable_cores() -> int:
    """A quota is rounded down: one more thread would have them all throttled."""
    allowed = len(os.sched_getaffinity(0)) if PROCESS.exists() else os.cpu_count() or 1
    for files in quota_files():
        quota, period = " ".join(file.read_text() for file in files).split()
        if quota not in UNLIMITED:
            allowed = min(allowed, int(quota) // int(period))
    return max(allowed, 1)


def usable_threads(wanted: int) -> int:
    """What a kernel and all that it is compared with get."""
    if wanted == 1:
        return 1
    return max(min(wanted, usable_cores(), int(os.environ.get("NUMBA_NUM_THREADS", wanted))), 1)


def quota_files() -> Iterator[list[Path]]:
    """For this process's control group and each one above it, since all their quotas apply."""
    groups = _groups()
    for kind, root, mount_point in _mounts() if groups else ():
        group = groups.get(kind, root)
        # A container may see only its own group, under a path that names it from outside.
        is_inside = group.is_relative_to(root) and ".." not in group.parts
        below = group.relative_to(root) if is_inside else PurePosixPath()
        for folder in (below, *below.parents):
            files = [mount_point / folder / name for name in QUOTA_FILES[kind]]
            if all(os.access(file, os.R_OK) for file in files):
                yield files


def _groups() -> dict[str, PurePosixPath]:
    listing = PROCESS / "cgroup"
    groups = {}
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            groups["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    return groups


def _mounts() -> Iterator[tuple[str, PurePosixPath, Path]]:
    """The kind, the group at its top, and the place of each hierarchy that may hold a quota."""
    for line in (PROCESS / "mountinfo").read_text(errors="surrogateescape").splitlines():
        mount, _, file_system = line.partition(" - ")
        kind, *_, options = file_system.split(" ")
        if kind == "cgroup2" or (kind == "cgroup" and "cpu" in options.split(",")):
            root, mount_point = map(_unescaped, mount.split(" ")[3:5])
            yield kind, PurePosixPath(root), Path(mount_point)


def _unescaped(path: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), path)
