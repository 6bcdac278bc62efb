"""The strategy language. Imports no MLIR: the engine checks op names and types."""

from tilewright.strategy import library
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
    "check_params_used",
    "expand",
    "json_schema",
    "library",
    "load",
]
