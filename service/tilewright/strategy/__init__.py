"""The strategy language. Imports no MLIR: the engine checks op names and types."""

from tilewright.strategy import library
from tilewright.strategy.kernels import (
    by_kernel,
    lines_of_steps,
    own_steps,
    with_steps,
    write_by_kernel,
)
from tilewright.strategy.loading import expand, load
from tilewright.strategy.match import Match
from tilewright.strategy.model import Lowering, Strategy
from tilewright.strategy.parameters import check_params_used
from tilewright.strategy.schema import json_schema
from tilewright.strategy.steps import Step

__all__ = [
    "Lowering",
    "Match",
    "Step",
    "Strategy",
    "by_kernel",
    "check_params_used",
    "expand",
    "json_schema",
    "library",
    "lines_of_steps",
    "load",
    "own_steps",
    "with_steps",
    "write_by_kernel",
]
