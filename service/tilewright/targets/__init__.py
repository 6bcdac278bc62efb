"""What code is made for."""

from tilewright.targets.catalog import HOST, named, require_timeable, runs_here
from tilewright.targets.cpus import NAMED
from tilewright.targets.detection import host
from tilewright.targets.gpus import GPUS
from tilewright.targets.target import CACHE_LINE_BYTES, Target

__all__ = [
    "CACHE_LINE_BYTES",
    "GPUS",
    "HOST",
    "NAMED",
    "Target",
    "host",
    "named",
    "require_timeable",
    "runs_here",
]
