"""The way of a request: read, transform, compile, verify, benchmark."""

import contextlib
import gc

from tilewright import runtime, targets
from tilewright.bench import probes
from tilewright.bench.benchmark import Exclusive
from tilewright.frontends.text.op_names import load_dialects
from tilewright.ir.declared import Interface
from tilewright.ir.entry import find_entry
from tilewright.pipeline.by_kernel import ByKernel
from tilewright.pipeline.candidates import Candidate, measure
from tilewright.pipeline.transformation import Transformation
from tilewright.pipeline.verdicts import Judges
from tilewright.protocol import (
    CompileRequest,
    CompileResult,
    ExportResult,
    TransformRequest,
    TransformResult,
    Verification,
)
from tilewright.runtime import export as exporting
from tilewright.verify.blas_threads import thread_pools

WARM_UP_IR = """func.func @f(%a: memref<8x8xf32>, %c: memref<8x8xf32>) {
  linalg.matmul ins(%a, %a : memref<8x8xf32>, memref<8x8xf32>) outs(%c : memref<8x8xf32>)
  return
}"""


def transform(request: TransformRequest) -> TransformResult:
    transformation = Transformation.of(request)
    wants_code = {"llvm", "asm"} & set(request.emit)
    return transformation.result(transformation.build() if wants_code else None)


def compile(
    request: CompileRequest, exclusive: Exclusive = contextlib.nullcontext
) -> CompileResult:
    """`exclusive()` is held while timing, and only then."""
    candidate = Candidate(Transformation.of(request), Judges(request)).verify()
    measure([candidate], request.benchmark, exclusive)
    return candidate.result(request.expect)


def build_kernel(request: CompileRequest) -> runtime.AnyKernel:
    transformation = Transformation.of(request)
    kernel = transformation.build()
    if request.verify:
        kernel.verification, _ = Judges(request).of(transformation).verify(transformation, kernel)
    kernel.kernels = transformation.kernels(kernel)
    kernel.remarks = transformation.remarks
    kernel.declare(Interface.of(find_entry(transformation.original, transformation.entry)))
    kernel.with_sources = transformation.program.with_sources
    return kernel


def export(request: CompileRequest, name: str) -> ExportResult:
    """An object file and its C header. What is verified is that very object."""
    transformation = Transformation.of(request)
    if transformation.target.gpu:
        return _export_for_gpu(transformation, request)
    schedule, weights = transformation.schedule, transformation.program.weights
    with transformation.phase("compile"):
        if isinstance(schedule, ByKernel):
            module, weights = schedule.with_weights_prepared(weights)
        else:
            module = schedule.module
        entry, target = transformation.entry, transformation.target
        made = exporting.export(
            module,
            entry,
            name,
            target,
            request.threads,
            weights=weights,
            argument_names=transformation.argument_names,
        )
    verification = Verification(status="off")
    if request.verify:
        with transformation.phase("verify"):
            judge = Judges(request).of(transformation)
            verification, _ = judge.verify_anew(transformation, made.loaded, once=False)
    files = {".o": made.object_file, ".h": made.header.encode()}
    return ExportResult(files=files, verification=verification)


def _export_for_gpu(transformation: Transformation, request: CompileRequest) -> ExportResult:
    kernel = transformation.build()
    assert isinstance(kernel, runtime.DeviceKernel)
    verification, _ = Judges(request).of(transformation).verify(transformation, kernel)
    return ExportResult(files={".zip": kernel.saved()}, verification=verification)


def warm_up() -> None:
    """Pays for lazy imports and first compilations. Starts no thread, so a fork may follow."""
    load_dialects()
    runtime.warm_up()
    probes.warm_up(targets.host())
    thread_pools()
    compile(CompileRequest(ir=WARM_UP_IR, benchmark=None))
    # A full collection over all that is loaded takes longer than a small compilation.
    gc.freeze()
