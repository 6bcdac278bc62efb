"""A float that no integer holds becomes the nearest, as in JAX. StableHLO leaves that open."""

from iree.compiler import ir

from tilewright.frontends.expansion.scalars import apply, compare, convert, resize, select
from tilewright.ir import build
from tilewright.ir.edit import before, replace, walk


def saturate(module: ir.Module) -> None:
    """NaN becomes 0."""
    with module.context:
        for op in [op for op in walk(module.operation) if _is_float_to_integer(op)]:
            with before(op):
                replace(
                    op, [_nearest(op.name.removeprefix("arith."), op.operands[0], op.result.type)]
                )


def _is_float_to_integer(op: ir.Operation) -> bool:
    is_conversion = op.name in ("arith.fptosi", "arith.fptoui")
    return is_conversion and isinstance(op.result.type, ir.IntegerType)


def _nearest(conversion: str, number: ir.Value, type_: ir.Type) -> ir.Value:
    is_signed, width = conversion == "fptosi", ir.IntegerType(type_).width
    # Both are powers of two or zero, which f32 holds exactly.
    beyond = 1 << (width - is_signed)
    least = -beyond if is_signed else 0
    if ir.FloatType(number.type).width < 32:
        number = resize(number, ir.F32Type.get())
    in_range = select(compare("olt", number, beyond), apply("maximumf", number, least), 0)
    largest = build.constant(beyond - 1 if is_signed else -1, type_)
    return select(compare("oge", number, beyond), largest, convert(conversion, in_range, type_))
