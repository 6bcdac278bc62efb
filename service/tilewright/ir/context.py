"""MLIR contexts, passes and whole modules."""

import sys
import types
from typing import Any

from iree.compiler import ir
from iree.compiler.passmanager import PassManager

from tilewright.errors import InternalError
from tilewright.ir.edit import copy_attributes

# To load all of the wheel's dialects takes ten times as long, and slows each canonicalization.
_DIALECTS = (
    *("affine", "arith", "bufferization", "cf", "complex", "func", "gpu"),
    *("linalg", "math", "memref", "scf", "tensor", "ub", "vector"),
)

# The bindings ship no module for these dialects, and would search for one at each use of an op.
for _name in ("iree.compiler.dialects.bufferization", "iree.compiler.dialects.ub"):
    sys.modules.setdefault(_name, types.ModuleType(_name))


def new_context(*, for_any_dialect: bool = False) -> ir.Context:
    """The parser loads what else it meets. Other projects' passes may count on having it all."""
    options: dict[str, Any] = {} if for_any_dialect else {"load_on_create_dialects": _DIALECTS}
    context = ir.Context(**options)
    # A thread pool does not survive the fork that starts a job.
    context.enable_multithreading(False)
    return context


def run_passes(op: ir.Operation, pipeline: str) -> None:
    """Runs MLIR passes on a module or function. Handles to what is inside it die."""
    manager = PassManager.parse(f"{op.name}({pipeline})", context=op.context)
    try:
        manager.run(op)
    except ir.MLIRError as error:
        raise InternalError(f"the passes `{pipeline}` failed: {error}") from error


def verify(module: ir.Module) -> None:
    try:
        module.operation.verify()
    except ir.MLIRError as error:
        raise InternalError(f"Tilewright made invalid IR: {error}") from error


def clone_module(module: ir.Module) -> ir.Module:
    """A copy in the same context, with its locations and so its tags."""
    copy = ir.Module.create(module.operation.location)
    copy_attributes(module.operation, copy.operation)
    for op in module.body.operations:
        op.clone(ip=ir.InsertionPoint(copy.body))
    return copy
