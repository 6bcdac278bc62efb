"""From a lowered module to object code."""

from iree.compiler import ir

from tilewright.backends.cpu import library, parallel  # noqa: F401 - they register their ops
from tilewright.backends.cpu.entry import emit_entry
from tilewright.backends.cpu.object_code import ObjectCode
from tilewright.backends.llvm import codegen
from tilewright.backends.llvm.dialects import (  # noqa: F401 - they register their ops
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
    scf,
)
from tilewright.backends.llvm.module_builder import ModuleBuilder
from tilewright.ir.analysis.code_size import check_stretches
from tilewright.ir.context import clone_module
from tilewright.ir.edit import before, create, functions, replace, walk
from tilewright.ir.entry import find_entry
from tilewright.ir.tags import error_at, retag
from tilewright.targets import Target

PLAIN_ACCESSES = {
    "affine.load": "memref.load",
    "affine.store": "memref.store",
    "affine.vector_load": "vector.load",
    "affine.vector_store": "vector.store",
}


def compile_module(
    module: ir.Module, entry: str | None, target: Target, threads: int = 1, *, checked: bool = True
) -> ObjectCode:
    """For what `schedule.final_lowering.lowered` returns. `runtime.compile_object` does both."""
    with module.context, ir.Location.unknown():
        copy = clone_module(module)
        for function in functions(copy):
            check_stretches(function, target)
        expand_affine_accesses(copy)
        built = ModuleBuilder(copy, target, threads=threads, checked=checked)
        function = find_entry(copy, entry)
        try:
            signature = emit_entry(built, function)
        except RecursionError:
            message = "the program nests too deeply to compile\nmove inner loops into functions"
            raise error_at(function, message) from None
    source = codegen.text_of(built.module, target)
    declared = (it.name for it in built.module.functions if it.is_declaration)
    return ObjectCode(
        target=target,
        object_file=codegen.object_file(source, target),
        signature=signature,
        imports=tuple(name for name in declared if not name.startswith("llvm.")),
        data=built.data,
        faults=tuple(built.faults),
        printouts=tuple(built.printouts),
        strided_accesses=tuple(built.strided_accesses.items()),
        llvm_source=source,
    )


def expand_affine_accesses(module: ir.Module) -> None:
    for op in walk(module.operation):
        if op.name in PLAIN_ACCESSES:
            _expand_access(op)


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
