"""Our own rules, for the forms of ops that the passes lack or compute wrongly.

A rule gives `NotImplemented` for the forms that the passes may have. The ops that it calls are
rewritten in turn, its own op too.
"""

from tilewright.frontends.torch.rules import (
    arithmetic,
    indexing,
    layout,
    ordering,
    products,
    reductions,
    resizing,
    windows,
)
from tilewright.frontends.torch.rules.registry import RULES, Rule

__all__ = [
    "RULES",
    "Rule",
    "arithmetic",
    "indexing",
    "layout",
    "ordering",
    "products",
    "reductions",
    "resizing",
    "windows",
]
