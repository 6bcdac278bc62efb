"""The way of a request: read, transform, compile, verify, benchmark."""

import contextlib
import gc

import numpy as np

from tilewright import runtime, targets
from tilewright.bench import probes
from tilewright.bench.benchmark import Exclusive
from tilewright.frontends.text.defined_ops import built_in_definitions
from tilewright.frontends.text.known_ops import load_dialects
from tilewright.ir.declared import Interface
from tilewright.ir.entry import find_entry
from tilewright.pipeline.candidates import Candidate, measure
from tilewright.pipeline.exporting import export as export
from tilewright.pipeline.transformation import Transformation
from tilewright.pipeline.verdicts import Judges
from tilewright.protocol import CompileRequest, CompileResult, TransformRequest, TransformResult
from tilewright.runtime import native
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
    if isinstance(kernel, runtime.Kernel):
        kernel.make_ready()
    if request.verify:
        kernel.verification, _ = Judges(request).of(transformation).verify(transformation, kernel)
    kernel.kernels = transformation.kernels(kernel)
    kernel.remarks = transformation.remarks
    kernel.declare(Interface.of(find_entry(transformation.original, transformation.entry)))
    kernel.with_sources = transformation.program.with_sources
    return kernel


def warm_up(*, for_many_requests: bool = True) -> None:
    """Pays for lazy imports and first compilations. Starts no thread, so a fork may follow."""
    load_dialects()
    for name in native.PARTS:
        native.address(name)
    # Few requests need these, so a single command does not pay for them in advance.
    if for_many_requests:
        kernel = build_kernel(CompileRequest(ir=WARM_UP_IR, strategy="steps: []", verify=False))
        kernel(*np.zeros((2, 8, 8), np.float32))
        built_in_definitions()
    probes.warm_up(targets.host())
    thread_pools()
    compile(CompileRequest(ir=WARM_UP_IR, benchmark=None))
    # A full collection over all that is loaded takes longer than a small compilation.
    gc.freeze()
