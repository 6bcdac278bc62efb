"""Transforms, compiles and verifies a program, for tests that care about the result."""

from tilewright import pipeline
from tilewright.protocol import CompileRequest


def check(ir, strategy="steps: []", **fields):
    """Returns the CompileResult. `strategy` may be a list of steps; `fields` are a request's."""
    if isinstance(strategy, list):
        strategy = {"steps": strategy}
    if "flags" not in fields:
        fields["strategy"] = strategy
    result = pipeline.compile(CompileRequest(ir=ir, benchmark=False, **fields))
    assert result.verification.status == "passed", result.verification.reason
    return result
