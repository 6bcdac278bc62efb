"""Writes in plain ops and types what the rest of the compiler has no need to know."""

from collections.abc import Callable

from iree.compiler import ir

from tilewright.errors import InputError
from tilewright.frontends.expansion import carriers, complex_numbers, indexing, winograd
from tilewright.frontends.expansion.retyping import RETYPED
from tilewright.frontends.expansion.scalars import integer, resize
from tilewright.ir import storage
from tilewright.ir.constants import to_numpy
from tilewright.ir.context import new_context, run_passes
from tilewright.ir.edit import arguments_of, before, create, replace, walk
from tilewright.ir.tags import file_position
from tilewright.ir.types import element_type, is_tensor, shape_of

EXPANSIONS: dict[str, Callable[[ir.Operation], ir.Value]] = {
    **dict.fromkeys(indexing.INDEX_OPS, indexing.index_op),
    **{
        f"linalg.winograd_{it}_transform": winograd.transform
        for it in ("filter", "input", "output")
    },
    "tensor.gather": indexing.gather,
    "tensor.scatter": indexing.scatter,
}


def is_needed(module: ir.Module) -> bool:
    ops = walk(module.operation)
    if any(op.name in EXPANSIONS or _branches_with_tensors(op) for op in ops):
        return True
    return any(carriers.is_carried(it) or complex_numbers.is_complex(it) for it in _types(ops))


def expanded(module: ir.Module) -> ir.Module:
    """It uses up the module. The result has a context of its own."""
    with module.context, ir.Location.unknown():
        if any(map(_branches_with_tensors, walk(module.operation))):
            _structure_branches(module)
        for op in [op for op in walk(module.operation) if op.name in EXPANSIONS]:
            with before(op):
                replace(op, [storage.cast(EXPANSIONS[op.name](op), op.result.type)])
        types = _types(walk(module.operation))
        if any(map(complex_numbers.is_complex, types)):
            complex_numbers.expand(module)
        if any(map(carriers.is_carried, types)):
            carriers.expand(module)
        text = str(module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True))
        _verify(module)
    context = new_context()
    context.allow_unregistered_dialects = True
    return ir.Module.parse(text.replace(RETYPED, ""), context)


def _types(ops: list[ir.Operation]) -> set[ir.Type]:
    held = {ir.TypeAttr(op.attributes["type"]).value for op in ops if op.name == "memref.global"}
    return held | {value.type for op in ops for value in (*op.results, *arguments_of(op))}


def _branches_with_tensors(op: ir.Operation) -> bool:
    return op.name.startswith("cf.") and any(map(is_tensor, op.operands))


def _structure_branches(module: ir.Module) -> None:
    """Where a path has no tensor for a loop or a choice to hand on, the pass puts poison."""
    for op in [op for op in walk(module.operation) if op.name == "cf.switch"]:
        _switch_on_64_bits(op)
    run_passes(module.operation, "iree-util-lift-cfg-to-scf,canonicalize")
    for op in [op for op in walk(module.operation) if op.name == "ub.poison"]:
        if isinstance(type_ := op.result.type, ir.RankedTensorType):
            with before(op):
                nothing = storage.empty(
                    [size or 0 for size in shape_of(type_)], element_type(type_)
                )
                replace(op, [storage.cast(nothing, type_)])


def _switch_on_64_bits(op: ir.Operation) -> None:
    """The pass extends the flag by its sign but the cases by zeros, so -1 would never be met."""
    if "case_values" not in op.attributes:
        return
    flag = op.operands[0]
    width = ir.IntegerType(flag.type).width
    cases = [int(case) % (1 << width) for case in to_numpy(op.attributes["case_values"])]
    with before(op):
        bits = create("builtin.unrealized_conversion_cast", [flag], [integer(width)]).result
        op.operands[0] = resize(bits, integer(64), signed=False) if width < 64 else bits
    op.attributes["case_values"] = ir.Attribute.parse(f"dense<{cases}> : vector<{len(cases)}xi64>")


def _verify(module: ir.Module) -> None:
    try:
        module.operation.verify()
    except ir.MLIRError as error:
        fault = error.error_diagnostics[0]
        cause = f"this op cannot be written in plain types: {fault.message}"
        hint = "cast its operands to signless integers or the usual floats first"
        raise InputError.at(
            "ir", f"{cause}\n{hint}", *(file_position(fault.location) or ())
        ) from None
