"""The strategy language. Imports no MLIR: the engine checks op names and types."""

from tilewright.strategy.match import Match
from tilewright.strategy.model import Lowering, Strategy
from tilewright.strategy.steps import Step

__all__ = ["Lowering", "Match", "Step", "Strategy"]
