"""Finds the fastest strategy: among given ones, or by a search."""

from tilewright.tuning.comparison import compare
from tilewright.tuning.search import tune, tune_part

__all__ = ["compare", "tune", "tune_part"]
