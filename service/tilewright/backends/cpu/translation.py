"""From a module to LLVM IR."""

from iree.compiler import ir

from tilewright.backends.cpu import printing  # noqa: F401 - registers vector.print
from tilewright.backends.cpu.dialects import (  # noqa: F401 - they register their ops
    affine,
    arith,
    arith_casts,
    arith_division,
    cf,
    constants,
    func,
    math,
    memref_access,
    memref_memory,
    memref_shapes,
    memref_views,
    parallel,
    scf,
)
from tilewright.backends.cpu.entry import emit_entry
from tilewright.backends.cpu.module_builder import Unit
from tilewright.backends.cpu.signature import Signature
from tilewright.ir.bufferization import bufferize
from tilewright.ir.code_size import check_stretches
from tilewright.ir.constants import NO_WEIGHTS, Weights
from tilewright.ir.context import clone_module
from tilewright.ir.edit import before, create, functions, replace, walk
from tilewright.ir.entry import find_entry
from tilewright.ir.tags import error_at, retag
from tilewright.schedule.steps.finishing import finish
from tilewright.targets import Target

PLAIN_ACCESSES = {
    "affine.load": "memref.load",
    "affine.store": "memref.store",
    "affine.vector_load": "vector.load",
    "affine.vector_store": "vector.store",
}


def translate(
    module: ir.Module,
    entry: str | None,
    target: Target,
    *,
    threads: int,
    checked: bool,
    exported: bool,
    weights: Weights = NO_WEIGHTS,
) -> tuple[Unit, Signature]:
    """The module itself stays as it is."""
    with module.context, ir.Location.unknown():
        copy = clone_module(module)
        for function in functions(copy):
            bufferize(function)
        finish(copy, target)
        for function in functions(copy):
            check_stretches(function, target)
        for op in walk(copy.operation):
            if op.name in PLAIN_ACCESSES:
                _expand_access(op)
        unit = Unit(copy, target, weights, threads=threads, checked=checked, exported=exported)
        function = find_entry(copy, entry)
        try:
            return unit, emit_entry(unit, function)
        except RecursionError:
            message = "the program nests too deeply to compile\nmove inner loops into functions"
            raise error_at(function, message) from None


def _expand_access(op: ir.Operation) -> None:
    """With each index as a value, the bounds prover can speak of it."""
    operands, affine_map = list(op.operands), ir.AffineMapAttr(op.attributes["map"]).value
    split = len(operands) - affine_map.n_inputs
    with before(op):
        indices = []
        for result in affine_map.results:
            own = ir.AffineMap.get(affine_map.n_dims, affine_map.n_symbols, [result])
            attribute = ir.AffineMapAttr.get(own)
            applied = create("affine.apply", operands[split:], [ir.IndexType.get()], map=attribute)
            indices.append(applied.result)
        types = [result.type for result in op.results]
        access = create(PLAIN_ACCESSES[op.name], [*operands[:split], *indices], types)
    retag(access, written_name=op.name)
    replace(op, list(access.results))
