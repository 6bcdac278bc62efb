"""Which rule is for which op. A rule's parameters have the names of the op's keywords."""

import functools
from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten
Rule = Callable[..., Any]
RULES: dict[Any, Rule] = {}


def rule(*ops: Any) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(ops, function))
        return function

    return register


def rule_with_op(*ops: Any) -> Callable[[Rule], Rule]:
    """The function takes the op first."""

    def register(function: Rule) -> Rule:
        RULES.update({op: functools.partial(function, op) for op in ops})
        return function

    return register
