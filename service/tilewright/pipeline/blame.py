"""Finds the first step after which a program computes something else."""

from iree.compiler import ir

from tilewright.errors import InputError, InternalError, VerificationError
from tilewright.ir.context import clone_module
from tilewright.pipeline.transformation import Transformation
from tilewright.protocol import StepReport, TransformRequest
from tilewright.targets import Target
from tilewright.verify.verifier import Verifier


def blame(
    request: TransformRequest, verifier: Verifier, error: VerificationError
) -> VerificationError:
    """Transforms once more, and verifies the module as it stands after each step."""
    again = Transformation(request)
    stages = [("compiling it with no step applied", clone_module(again.module))]

    def keep(report: StepReport) -> None:
        line = f", line {report.line} of the strategy" if report.line else ""
        stages.append((f"step {len(stages)} ({report.step}{line})", clone_module(again.module)))

    again.apply(after_step=keep)
    wrong = (title for title, module in stages if _is_wrong(module, verifier, again.target))
    culprit = next(wrong, "the lowering after the last step")
    return VerificationError(
        f"the kernel does not compute what the program does: {error}\n"
        f"the result first changed with {culprit}\n"
        "this is a bug in Tilewright, not in the request"
    )


def _is_wrong(module: ir.Module, verifier: Verifier, target: Target) -> bool:
    original = verifier.original
    try:
        verifier.verify(module, original.build(module, target))
    except VerificationError:
        return True
    except (InputError, InternalError):  # This stage cannot run by itself, so it shows nothing.
        return False
    return False
