"""From StableHLO and TOSA to linalg. Ops keep their places in the user's text."""

from collections.abc import Iterator, Mapping
from typing import Any

from iree.compiler import ir

from tilewright.errors import InputError
from tilewright.frontends.importing import (
    corrections,
    leftovers,
    passes,
    saturation,
    scatter,
    top_k,
    tosa,
    tosa_extremes,
)
from tilewright.frontends.importing.lowering import NO_RULE, after, is_accepted
from tilewright.frontends.importing.refusals import Obstacle, refusal
from tilewright.frontends.program import NAME_ATTRIBUTE
from tilewright.ir.context import clone_module
from tilewright.ir.declared import TYPE_ATTRIBUTE, WITH_SIGN
from tilewright.ir.edit import (
    ancestors,
    clone,
    create,
    defining_op,
    functions,
    inside,
    is_defined_inside,
    walk,
)
from tilewright.ir.entry import function_type
from tilewright.ir.tags import position
from tilewright.ir.types import element_type

STABLEHLO = "iree-stablehlo-input-transformation-pipeline"
PIPELINES = {
    **dict.fromkeys(("stablehlo", "chlo", "vhlo"), STABLEHLO),
    "tosa": "iree-tosa-input-transformation-pipeline",
}
CLEAN_UP = "inline,canonicalize,cse,symbol-dce"
# Ops that are lowered only together with the functions or the ops that they hold.
HOLDING = ("while", "case", "if", "while_loop", "cond_if", "composite")


def is_needed(module: ir.Module) -> bool:
    return bool(_pipelines(module))


def lowered(module: ir.Module, sources: Mapping[int, str]) -> ir.Module:
    """In a context of its own. `sources` names, by line, where ops came from."""

    def node(op: ir.Operation) -> str:
        line = position(op)[0] or 1
        return f"{sources[line]}, line {line}" if line in sources else f"line {line}"

    try:
        result = _lowered(module)
        cause = f"it needs `{left}`" if (left := _first_left(result)) else ""
    except passes.PassError as error:
        cause = str(error).partition("\n")[0]
    if cause:
        if obstacles := [Obstacle(op.name, node(op), why) for op, why in _failing_alone(module)]:
            raise refusal(obstacles)
        raise InputError.at("ir", f"the program cannot be lowered to linalg: {cause}")
    _restore_signatures(module, result)
    return result


def _pipelines(module: ir.Module) -> list[str]:
    dialects = {op.name.partition(".")[0] for op in walk(module.operation)}
    return sorted({PIPELINES[dialect] for dialect in dialects & PIPELINES.keys()})


def _lowered(module: ir.Module) -> ir.Module:
    with module.context:
        copy = clone_module(module)
    corrections.correct(copy)
    scatter.lower_all(copy)
    top_k.keep_order(copy)
    tosa.correct(copy)
    pipelines = _pipelines(module)
    result = after(",".join([*pipelines, CLEAN_UP]), copy)
    tosa_extremes.start_at_infinity(copy, result)
    leftovers.expand(result)
    if STABLEHLO in pipelines:
        saturation.saturate(result)
    return result


def _first_left(module: ir.Module) -> str | None:
    """The name of an op that the passes should have taken away."""
    return next((op.name for op in walk(module.operation) if not is_accepted(op)), None)


def _restore_signatures(old: ir.Module, new: ir.Module) -> None:
    """The passes drop the signs of integers, and with them the names of arguments."""
    by_name = {str(op.attributes["sym_name"]): op for op in functions(old)}
    with new.context:
        for function in functions(new):
            if (original := by_name.get(str(function.attributes["sym_name"]))) is None:
                continue
            before, now = function_type(original), function_type(function)
            for name, was, types in (
                ("arg_attrs", before.inputs, now.inputs),
                ("res_attrs", before.results, now.results),
            ):
                if len(was) == len(types):
                    function.attributes[name] = _attributes(original, name, was)


def _attributes(function: ir.Operation, name: str, types: list[ir.Type]) -> ir.Attribute:
    entries = []
    written: Any = function.attributes[name] if name in function.attributes else [()] * len(types)
    for old, type_ in zip(written, types, strict=True):
        kept = [f"{it.name} = {it.attr}" for it in old if it.name == NAME_ATTRIBUTE]
        if str(element_type(type_)) in (*WITH_SIGN, "ui4", "ui2"):
            kept.append(f"{TYPE_ATTRIBUTE} = {element_type(type_)}")
        entries.append(f"{{{', '.join(kept)}}}")
    return ir.Attribute.parse(f"[{', '.join(entries)}]")


def _failing_alone(module: ir.Module) -> Iterator[tuple[ir.Operation, str]]:
    """Passes stop at the first fault, and a crash names no op. So each op is tried by itself."""
    causes: dict[str, str | None] = {}
    for op in walk(module.operation):
        is_inner = any(_is_single(around) for around in ancestors(op))
        if (
            not _is_single(op)
            or is_inner
            or not (op.results and (op.operands or "call" in op.name))
        ):
            continue
        alone = _outlined(op)
        key = str(alone.operation.get_asm(print_generic_op_form=True))
        if key not in causes:
            try:
                left = _first_left(_lowered(alone))
                causes[key] = "" if left == op.name else left and f"it needs `{left}`"
            except passes.PassError as error:
                causes[key] = "" if str(error).startswith(NO_RULE) else str(error)
        if (cause := causes[key]) is not None:
            target = op.attributes["call_target_name"] if op.name.endswith(".custom_call") else None
            yield op, cause if target is None else f"it calls {target}"


def _is_single(op: ir.Operation) -> bool:
    dialect, _, name = op.name.partition(".")
    return dialect in PIPELINES and name not in HOLDING


def _outlined(op: ir.Operation) -> ir.Module:
    """A function of the op, with the constants that it takes."""
    read = dict.fromkeys(
        it for inner in walk(op) for it in inner.operands if not is_defined_inside(it, op)
    )
    constants = [it for it in map(defining_op, read) if it is not None and ".const" in it.name]
    arguments = [value for value in read if all(value != it.result for it in constants)]
    types = [value.type for value in arguments]
    with op.context, ir.Location.unknown():
        module = ir.Module.create()
        signature = ir.TypeAttr.get(ir.FunctionType.get(types, list(op.results.types)))
        with inside(module.body):
            function = create(
                "func.func", regions=1, sym_name=ir.StringAttr.get("f"), function_type=signature
            )
        block = function.regions[0].blocks.append(*types)
        mapping: dict[ir.Value, ir.Value] = dict(zip(arguments, block.arguments, strict=True))
        with inside(block):
            create("func.return", list([clone(it, mapping) for it in (*constants, op)][-1].results))
    return module
