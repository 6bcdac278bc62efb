"""Conversions between steps and scripts, and what MLIR 22 makes of a script."""

import pytest

from tests.support import oracle
from tilewright import InputError
from tilewright.frontends.text import read
from tilewright.pipeline.converting import convert
from tilewright.protocol import ConvertRequest
from tilewright.schedule.conversion.outcome import loops_of


def converted(strategy, to, program=None, **fields):
    """Returns the ConvertResult. `strategy` may be a list of steps."""
    strategy = {"steps": strategy} if isinstance(strategy, list) else strategy
    return convert(ConvertRequest(strategy=strategy, to=to, program=program, **fields))


def refusal(strategy, to, program=None):
    with pytest.raises(InputError) as caught:
        converted(strategy, to, program)
    return str(caught.value)


def loops(text):
    return loops_of(read(text, {}).module)


def applied_by_mlir(program, script, folder):
    (path := folder / "script.mlir").write_text(script)
    library = f"--transform-preload-library=transform-library-paths={path}"
    return oracle.optimized(program, library, "--transform-interpreter")
