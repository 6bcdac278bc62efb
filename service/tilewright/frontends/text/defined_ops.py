"""Ops in comprehension notation: their functions, and the generic that a use becomes."""

import functools
import re
from collections.abc import Mapping

from iree.compiler import ir

from tilewright.errors import suggestion
from tilewright.frontends.text.definitions import (
    Call,
    Definition,
    Tensor,
    definition_error,
    parse_definitions,
)
from tilewright.frontends.text.known_ops import dialect_ops
from tilewright.frontends.text.standard_ops import OPS_WITH_RESULTS
from tilewright.ir.affine import Affine, Map, loop_index
from tilewright.ir.build import COMPARISONS, FLOAT_COMPARISONS, integer_attribute
from tilewright.ir.edit import add_block, create, inside
from tilewright.ir.structured import make_generic
from tilewright.ir.tags import error_at
from tilewright.ir.types import DTYPES, element_type, shape_of

BUILT_IN = """
def matmul_column_major(A: f32(K, M), B: f32(N, K)) -> (C: f32(N, M)) {
  C(n, m) = addf<k>(mulf(A(k, m), B(n, k)));
}
def matmul_i8_i8_i32(A: i8(M, K), B: i8(K, N)) -> (C: i32(M, N)) {
  C(m, n) = addi<k>(muli(sexti32(A(m, k)), sexti32(B(k, n))));
}
"""
# Few programs use one, and the parser takes longer to make than a compilation.
BUILT_IN_OPS = {f"linalg.{name}" for name in re.findall(r"def (\w+)", BUILT_IN)}
CASTS = "extsi|extui|trunci|extf|truncf|sitofp|uitofp|fptosi|fptoui|bitcast"
CAST = re.compile(rf"({CASTS}|sexti|zexti|fpext|fptrunc)(?:_?(\d+)|_(\w+))?")
PREDICATES = {
    f"{op}_{predicate}": (f"arith.{op}", code)
    for op, predicates in (("cmpi", COMPARISONS), ("cmpf", FLOAT_COMPARISONS))
    for code, predicate in enumerate(predicates)
}


def own_definitions(ops: str | None, line: int) -> dict[str, Definition]:
    """The user's, whose types are checked even if nothing uses them."""
    own = parse_definitions(ops, (line, 1)) if ops else {}
    for definition in own.values():
        _check_types(definition)
    return own


@functools.cache
def built_in_definitions() -> dict[str, Definition]:
    return parse_definitions(BUILT_IN, (1, 1))


def build_defined_op(definition: Definition, use: ir.Operation) -> ir.Operation:
    """A generic on the operands of `use`, at the current insertion point."""
    operands = list(use.operands)
    wanted = [(tensor.rank, tensor.element_type) for tensor in definition.tensors]
    if list(map(_rank_and_element, operands)) != wanted:
        listed = ", ".join(f"{element} of rank {rank}" for rank, element in wanted)
        hint = "pass such operands, or define the op for other types under `ops` in the strategy"
        raise error_at(use, f"`{definition.name}` is defined for the operands {listed}\n{hint}")
    loops = [*definition.parallel, *definition.reduced]
    return make_generic(
        operands[:-1],
        operands[-1:],
        [_map(tensor, loops) for tensor in definition.tensors],
        len(loops),
        range(len(definition.parallel), len(loops)),
        lambda arguments: [_compute(definition, arguments)],
    )


def _rank_and_element(value: ir.Value) -> tuple[int, str] | None:
    if isinstance(value.type, ir.ShapedType) and not value.type.has_rank:
        return None
    return len(shape_of(value.type)), str(element_type(value.type))


def _map(tensor: Tensor, loops: list[str]) -> Map:
    terms = {"": Affine.of(1)} | {name: loop_index(n) for n, name in enumerate(loops)}
    return tuple(
        sum((terms[name] * factor for name, factor in index.items()), Affine.of(0))
        for index in tensor.indices or []
    )


def _check_types(definition: Definition) -> None:
    for tensor in definition.tensors:
        if tensor.element_type not in DTYPES:
            hint = suggestion(tensor.element_type, DTYPES)
            raise definition_error(tensor.position, f"unknown type `{tensor.element_type}`\n{hint}")
    types = [ir.Type.parse(tensor.element_type) for tensor in definition.tensors]
    scratch = create("scf.execute_region", regions=1)
    block = add_block(scratch, types)
    with inside(block):
        computed = _compute(definition, list(block.arguments)).type
    if computed != types[-1]:
        cause = f"this gives {computed}, but `{definition.tensors[-1].name}` holds {types[-1]}"
        hint = f"cast it, as in `extsi_{types[-1]}(...)` or `sitofp_{types[-1]}(...)`"
        raise definition_error(definition.value.position, f"{cause}\n{hint}")


def _compute(definition: Definition, arguments: list[ir.Value]) -> ir.Value:
    names = [tensor.name for tensor in definition.tensors]
    return _evaluate(definition.value, dict(zip(names, arguments, strict=True)), arguments[-1].type)


def _evaluate(node: Call | Tensor, elements: Mapping[str, ir.Value], output: ir.Type) -> ir.Value:
    if isinstance(node, Tensor):
        return elements[node.name]
    operands = [_evaluate(argument, elements, output) for argument in node.arguments]
    op = _apply(node, operands, output)
    try:
        op.verify()
    except ir.MLIRError as error:
        types = ", ".join(str(operand.type) for operand in operands)
        cause = error.error_diagnostics[0].message
        message = f"`{node.function}` cannot take ({types})\n{cause}"
        raise definition_error(node.position, message) from None
    return op.result


def _apply(call: Call, operands: list[ir.Value], output: ir.Type) -> ir.Operation:
    name = call.function.removeprefix("std_")
    boolean = ir.IntegerType.get_signless(1)
    if name in PREDICATES:
        op_name, code = PREDICATES[name]
        return create(op_name, operands, [boolean], predicate=integer_attribute(code))
    if cast := CAST.fullmatch(name):
        return create(_op_name(call, cast[1]), operands, [_cast_target(call, cast, output)])
    is_test = name in ("isnan", "isinf", "isfinite", "isnormal")
    typed_by = operands[-1 if name == "select" else 0].type if operands else output
    return create(_op_name(call, name), operands, [boolean if is_test else typed_by])


def _cast_target(call: Call, cast: re.Match[str], output: ir.Type) -> ir.Type:
    """`sexti32` and `extsi_i32` name their type; a plain `extsi` casts to the output's."""
    to_float = cast[1] in ("extf", "truncf", "fpext", "fptrunc", "sitofp", "uitofp")
    name = f"{'f' if to_float else 'i'}{cast[2]}" if cast[2] else cast[3] or str(output)
    if name not in DTYPES:
        raise definition_error(call.position, f"unknown type `{name}`\n{suggestion(name, DTYPES)}")
    return ir.Type.parse(name)


def _op_name(call: Call, name: str) -> str:
    ops = dialect_ops("arith") | dialect_ops("math")
    functions = {op.partition(".")[2]: op for op in ops}
    functions |= {old: op for old, op in OPS_WITH_RESULTS.items() if op in ops and "." not in old}
    if name in functions:
        return functions[name]
    hint = suggestion(name, [*functions, *PREDICATES])
    hint = hint if hint.endswith("?") else "use the name of an `arith` or `math` op, such as `addf`"
    raise definition_error(call.position, f"unknown function `{call.function}`\n{hint}")
