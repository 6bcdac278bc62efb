"""Code that runs without the compiler. What is verified is the very object that is handed out."""

from collections.abc import Sequence

from tilewright import runtime, targets
from tilewright.backends.cpu import ObjectCode
from tilewright.errors import InputError
from tilewright.ir.constants import Weights
from tilewright.ir.entry import find_entry
from tilewright.pipeline.by_kernel import ByKernel
from tilewright.pipeline.transformation import Transformation
from tilewright.pipeline.verdicts import Judges
from tilewright.protocol import CompileRequest, ExportResult, Verification
from tilewright.runtime.export import Exported, Interface, describe, newest_first, package
from tilewright.runtime.loading import runnable


def export(
    request: CompileRequest,
    name: str,
    further_targets: Sequence[str] = (),
    *,
    weights_apart: bool = False,
) -> ExportResult:
    """`name` names the C function. The verification is that of the oldest target."""
    names = [request.target, *further_targets]
    given = [targets.named(it) for it in names]
    requests = [
        request.model_copy(update={"target": names[given.index(target)]})
        for target in newest_first(given)
    ]
    if given[0].gpu:
        return _for_gpu(request)
    builds = [_Build(it, name) for it in requests]
    first = builds[0]
    if any(it.transformation.program_key != first.transformation.program_key for it in builds):
        message = "the strategy's `params` make another program for each of these targets"
        raise InputError.at("request", f"{message}\ngive the program's own values with -p")
    with first.transformation.phase("compile"):
        parts = [(it.code, it.weights) for it in builds]
        made = package(parts, first.interface, weights_apart=weights_apart)
    # Of the whole, this machine runs one target's code. Each of the others is tried by itself.
    chosen = next((it for it in builds if targets.runs_here(it.code.target)), None)
    verifications = [
        it.verify(made if it is chosen else None, weights_apart=weights_apart) for it in builds
    ]
    return ExportResult(files=made.files, libraries=made.libraries, verification=verifications[-1])


class _Build:
    """The program, scheduled and compiled for one target."""

    def __init__(self, request: CompileRequest, name: str) -> None:
        self._request = request
        self.transformation = transformation = Transformation.of(request)
        schedule, entry = transformation.schedule, transformation.entry
        self.weights: Weights = transformation.program.weights
        with transformation.phase("compile"):
            if isinstance(schedule, ByKernel):
                module, self.weights = schedule.with_weights_prepared(self.weights)
            else:
                module = schedule.module
            self.code: ObjectCode = runtime.compile_object(
                module, entry, transformation.target, request.threads
            )
            with module.context:
                function, names = find_entry(module, entry), transformation.argument_names
                self.interface: Interface = describe(name, function, self.code.signature, names)

    def verify(self, whole: Exported | None, *, weights_apart: bool) -> Verification:
        if not self._request.verify:
            return Verification(status="off")
        with self.transformation.phase("verify"):
            made = whole or package(
                [(runnable(self.code), self.weights)], self.interface, weights_apart=weights_apart
            )
            judge = Judges(self._request).of(self.transformation)
            return judge.verify_anew(self.transformation, made.loaded, once=False)[0]


def _for_gpu(request: CompileRequest) -> ExportResult:
    transformation = Transformation.of(request)
    kernel = transformation.build()
    assert isinstance(kernel, runtime.DeviceKernel)
    verification, _ = Judges(request).of(transformation).verify(transformation, kernel)
    return ExportResult(files={".zip": kernel.saved()}, verification=verification)
