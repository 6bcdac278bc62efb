"""Which of the wheel's transform ops and passes a script may use."""

import re

from iree.compiler import ir

from tilewright.ir.edit import body, operations
from tilewright.ir.entry import has_body
from tilewright.schedule.scripts.spellings import LAYOUT_PROPAGATION
from tilewright.settings import limits

PASS = "transform.apply_registered_pass"
REMARK = "transform.iree.emit_remark"
# By the start of their names.
REFUSED = {
    "transform.iree.": "it is IREE's own; use the ops of MLIR itself",
    "transform.apply_patterns.iree.": "it is IREE's own; use the ops of MLIR itself",
    "transform.util.": "it is IREE's own; use the ops of MLIR itself",
    "transform.gpu.": "map to a GPU with steps, such as `tile: {loop: blocks}`",
    "transform.with_pdl_patterns": "find ops with `transform.structured.match`",
}
# The wheel also has passes that read and write files, or start programs.
PASSES = re.compile(
    r"(affine|arith|linalg|math|memref|scf|vector|buffer|bufferization|fold|loop|lower)-[a-z-]+"
    r"|convert-(bufferization|elementwise|linalg|scf|tensor|vector)-to-"
    r"(memref|linalg|loops|affine-loops|parallel-loops|cf|scf)"
    r"|canonicalize|cse|sccp|inline|symbol-dce|mem2reg|sroa|control-flow-sink|remove-dead-values"
    r"|one-shot-bufferize|ownership-based-buffer-deallocation|drop-equivalent-buffer-results"
    r"|eliminate-empty-tensors|empty-tensor-to-alloc-tensor|promote-buffers-to-stack"
    r"|optimize-allocation-liveness|expand-strided-metadata|expand-realloc"
    r"|resolve-(ranked-)?shaped-type-result-dims|reconcile-unrealized-casts"
)
# The wheel lacks these. All they do is lower, or free, which the back end does in any case.
LEFT_TO_THE_BACK_END = (
    *("buffer-deallocation-pipeline", "convert-bufferization-to-memref", "arith-expand"),
    *("convert-vector-to-scf", "lower-vector-mask", "lower-vector-multi-reduction"),
    *("scf-forall-to-parallel", "convert-scf-to-openmp", "math-uplift-to-fma"),
)
UNKNOWN = "is not supported\nit is no op of MLIR 22 for linalg, loops, tensors, memrefs or vectors"
TO_LLVM = re.compile(r"[a-z-]+-to-llvm")


def pass_name(op: ir.Operation) -> str:
    return ir.StringAttr(op.attributes["pass_name"]).value if op.name == PASS else ""


def lowers_to_llvm(op: ir.Operation) -> bool:
    if op.name == "transform.apply_conversion_patterns":
        patterns = operations(body(op)) if has_body(op) else ()
        return any(it.name.endswith("_to_llvm") for it in patterns)
    return bool(TO_LLVM.fullmatch(pass_name(op)))


def why_refused(op: ir.Operation) -> str | None:
    if pass_name(op) in LEFT_TO_THE_BACK_END:
        return None
    if op.name == PASS and not PASSES.fullmatch(pass_name(op)):
        hint = "use a pass that keeps to linalg, tensor, memref, scf, affine, arith and vector"
        return f"cannot run the pass `{pass_name(op)}`\n{hint}"
    unrolls = op.name.startswith("transform.loop.unroll")
    if unrolls and ir.IntegerAttr(op.attributes["factor"]).value > limits().max_ops:
        return f"would make more ops than {limits().describe('max_ops')}\nunroll less"
    for start, hint in REFUSED.items():
        if op.name.startswith(start) and op.name not in (REMARK, LAYOUT_PROPAGATION):
            return f"is not supported\n{hint}"
    return None
