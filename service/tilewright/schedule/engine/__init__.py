"""Applies a strategy: filters, chains, and the three stages of each step."""

from tilewright.schedule.engine.runner import Outcome, apply_strategy

__all__ = ["Outcome", "apply_strategy"]
