"""Applies steps to a program without compiling it, and compares what both compute."""

from dataclasses import dataclass

import pytest

from tilewright import strategy as strategies
from tilewright.engine import apply_strategy
from tilewright.errors import InputError
from tilewright.ir.printing import print_module
from tilewright.ir.reading import read


@dataclass(frozen=True)
class Transformed:
    ir: str
    # Of all steps, one a line.
    remarks: str


def transformed(text, steps, params=None, **keys):
    """`steps` is a list of steps or a strategy's text. `keys` are further top-level keys."""
    source = steps if isinstance(steps, str) else {"steps": steps, **keys}
    strategy = strategies.load(source, params)
    module = read(text, strategy.params, ops=strategy.ops).module
    outcome = apply_strategy(module, strategy)
    remarks = "\n".join(remark for report in outcome.reports for remark in report.remarks)
    return Transformed(print_module(module, keep_markers=strategy.keep_markers), remarks)


def refusal(text, steps, params=None, **keys):
    with pytest.raises(InputError) as caught:
        transformed(text, steps, params, **keys)
    return str(caught.value)
