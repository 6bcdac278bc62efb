"""Gives integers with a sign, and numbers of a few bits, the plain integer type that holds them."""

from iree.compiler import ir

from tilewright.frontends.expansion import small_numbers
from tilewright.frontends.expansion.retyping import (
    carried_constant,
    generalize_where,
    mark_declared,
    with_element,
)
from tilewright.frontends.expansion.scalars import integer, resize
from tilewright.ir.build import COMPARISONS
from tilewright.ir.constants import complex_literal
from tilewright.ir.context import run_passes
from tilewright.ir.declared import DECLARED, SMALL_FLOATS, SMALL_INTEGERS, WITH_SIGN
from tilewright.ir.edit import (
    arguments_of,
    attributes_of,
    before,
    create,
    predicate_of,
    replace,
    walk,
)
from tilewright.ir.entry import function_type
from tilewright.ir.tags import error_at
from tilewright.ir.traits import is_arithmetic
from tilewright.ir.types import element_type, is_float, is_tensor

SMALL = SMALL_FLOATS | SMALL_INTEGERS
# They keep the bits, so between a type and its carrier they are nothing.
REINTERPRETING = ("arith.bitcast", "tensor.bitcast", "builtin.unrealized_conversion_cast")
RESIZING = ("arith.extf", "arith.truncf", "arith.extsi", "arith.extui", "arith.trunci")
# In a wider type they would count or carry other bits.
WIDTH_DEPENDENT = ("math.ctlz", "math.cttz", "_extended")


def is_carried(type_: ir.Type) -> bool:
    name = str(element_type(type_))
    return name in WITH_SIGN or (name in SMALL and not isinstance(type_, ir.VectorType))


def expand(module: ir.Module) -> None:
    if any(
        _computes_small(op) and any(map(is_tensor, op.results)) for op in walk(module.operation)
    ):
        run_passes(module.operation, "convert-elementwise-to-linalg")
    generalize_where(module, _computes_small)
    ops = walk(module.operation)
    computing = [(op, _names(op.operands), _names(op.results)) for op in ops if _computes_small(op)]
    for op in ops:
        _retype(op)
    for op, operands, results in computing:
        with before(op):
            replace(op, _computed(op, operands, results))
    for op in [op for op in walk(module.operation) if op.name in REINTERPRETING]:
        if [value.type for value in op.operands] == op.results.types:
            replace(op, list(op.operands))


def _names(values: ir.OpOperandList | ir.OpResultList) -> list[str]:
    return [str(element_type(value.type)) for value in values]


def _computes_small(op: ir.Operation) -> bool:
    if not is_arithmetic(op.name) or op.name in (*REINTERPRETING, "arith.constant", "arith.select"):
        return False
    types = [value.type for value in (*op.operands, *op.results)]
    return any(is_carried(type_) and str(element_type(type_)) in SMALL for type_ in types)


def _carrier(type_: ir.Type) -> ir.Type:
    if not is_carried(type_):
        return type_
    return with_element(type_, integer(8 * DECLARED[str(element_type(type_))].itemsize))


def _retype(op: ir.Operation) -> None:
    for value in (*op.results, *arguments_of(op)):
        value.set_type(_carrier(value.type))
    if op.name == "func.func":
        mark_declared(op, is_carried)
        old = function_type(op)
        new = ir.FunctionType.get(
            *([_carrier(it) for it in each] for each in (old.inputs, old.results))
        )
        op.attributes["function_type"] = ir.TypeAttr.get(new)
    elif op.name in ("arith.constant", "memref.global") and not complex_literal(op):
        for name, attribute in attributes_of(op).items():
            if isinstance(attribute, ir.TypeAttr):
                op.attributes[name] = ir.TypeAttr.get(_carrier(attribute.value))
            elif name.endswith("value") and is_carried(attribute.type):
                op.attributes[name] = carried_constant(attribute, _carrier(attribute.type))


def _computed(op: ir.Operation, operands: list[str], results: list[str]) -> list[ir.Value]:
    """In f32 or i8, from and to the small types of these names."""
    if op.name.endswith(WIDTH_DEPENDENT) or "roundingmode" in op.attributes:
        small = next(name for name in (*operands, *results) if name in SMALL)
        raise error_at(op, f"this `{op.name}` cannot work on {small}\nextend its operands first")
    signed = _reads_signs(op)
    values = [_decoded(*pair, signed) for pair in zip(op.operands, operands, strict=True)]
    # An integer may have more digits than an f32, and must be rounded only once.
    wide = ir.F32Type.get() if is_float(values[0].type) else ir.F64Type.get()
    types = [
        wide if name in SMALL_FLOATS else it.type
        for it, name in zip(op.results, results, strict=True)
    ]
    if op.name not in RESIZING:
        made: list[ir.Value] = list(create(op.name, values, types, 0, **attributes_of(op)).results)
    else:
        made = (
            values if results[0] in SMALL_FLOATS else [resize(values[0], types[0], signed=signed)]
        )
    return list(map(_encoded, made, results))


def _reads_signs(op: ir.Operation) -> bool:
    if op.name == "arith.cmpi":
        return COMPARISONS[predicate_of(op)][0] != "u"
    return not op.name.endswith(("ui", "uitofp", "ctpop", "shli"))


def _decoded(value: ir.Value, name: str, signed: bool) -> ir.Value:
    if name in SMALL_FLOATS:
        return small_numbers.decode_float(value, SMALL_FLOATS[name])
    if name in SMALL_INTEGERS:
        return small_numbers.decode_integer(value, int(name[-1]), signed=signed)
    return value


def _encoded(value: ir.Value, name: str) -> ir.Value:
    if name in SMALL_FLOATS:
        return small_numbers.encode_float(value, SMALL_FLOATS[name])
    return small_numbers.encode_integer(value, int(name[-1])) if name in SMALL_INTEGERS else value
