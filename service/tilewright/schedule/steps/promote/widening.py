"""`widen`: bytes are stored as i16, which any x86 CPU multiplies and adds in pairs."""

import dataclasses

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.body import contraction, sum_of_products
from tilewright.ir.edit import create
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_type
from tilewright.schedule.steps.promote.operands import Promoted
from tilewright.schedule.steps.shared.slicing import with_body
from tilewright.strategy.steps import Promote


def widened(view: Structured, chosen: list[Promoted], step: Promote) -> list[Promoted]:
    casts = found.cast_names if (found := sum_of_products(view)) else []
    is_extended = all(row in (["arith.extsi"], ["arith.extui"]) for row in casts)
    is_wide = str(element_type(view.outputs[0].type)) == "i32"
    if not (found and is_extended and is_wide):
        raise Refusal("`widen` needs a sum of products of two inputs in i32", "leave it out")
    if any(item.number > 1 or str(item.scalar) != "i8" for item in chosen):
        raise Refusal("`widen` works on i8 inputs alone", "name them, for example `operands: [1]`")
    if step.flip_sign or step.copy_in or step.memory_space == "workgroup":
        raise Refusal(
            "`widen` does not go with `flip_sign`, `copy_in` or workgroup memory", "leave it out"
        )
    return [dataclasses.replace(item, extension=casts[item.number][0]) for item in chosen]


def extend(copy: ir.Operation, item: Promoted) -> ir.Operation:
    name = item.extension
    assert name is not None

    def extended(arguments: list[ir.Value]) -> list[ir.Value]:
        return [create(name, arguments[:1], [item.scalar]).result]

    return with_body(copy, extended)


def read_widened(op: ir.Operation, original: Structured) -> ir.Operation:
    """Gives the op a body for its new inputs, which are signed whatever the bytes were."""
    found = contraction(original)
    assert found is not None

    def add_product(values: list[ir.Value]) -> list[ir.Value]:
        factors = [
            create(cast.name if new.type == old.type else "arith.extsi", [new], [values[-1].type])
            for new, old, (cast,) in zip(values, original.arguments, found.casts, strict=False)
        ]
        product = build.binary("arith.muli", *(factor.result for factor in factors))
        return [build.binary("arith.addi", values[-1], product)]

    return with_body(op, add_product)
