"""Lets the op before a `tensor.pad` write into the padded tensor, which saves the copy."""

from iree.compiler import ir

from tilewright.ir import storage
from tilewright.ir.edit import (
    before,
    body,
    defining_op,
    integers,
    made_by,
    operations,
    replace,
    users,
)
from tilewright.ir.structured import make_fill, structured
from tilewright.ir.types import element_type


def writer_of(pad: ir.Operation) -> ir.Operation | None:
    """The op that can do so, if there is one."""
    if pad.name != "tensor.pad" or len(pad.operands) > 1 or len(operations(body(pad))) > 1:
        return None
    maker = defining_op(pad.operands[0])
    view = maker and structured(maker)
    if not maker or not view or len(view.outputs) != 1 or users(maker.result) != [pad]:
        return None
    is_plain = made_by(view.outputs[0], "tensor.empty") and not view.carried_loops
    is_uniform = not any(map(users, body(pad).arguments))
    return maker if is_plain and is_uniform and maker.block == pad.block else None


def pad_in_place(function: ir.Operation) -> None:
    for pad in operations(body(function)):
        if (writer := writer_of(pad)) is None:
            continue
        writer.move_before(pad)
        lows, inner = integers(pad, "static_low"), ir.ShapedType(writer.result.type).shape
        with before(writer):
            bordered = _borders(pad, lows, inner)
            writer.operands[len(writer.operands) - 1] = storage.part(bordered, lows, inner)
        with before(pad):
            padded = storage.insert(writer.result, bordered, lows)
        replace(pad, [padded])


def _borders(pad: ir.Operation, lows: list[int], inner: list[int]) -> ir.Value:
    shape = ir.ShapedType(pad.result.type).shape
    filler = operations(body(pad))[0].operands[0]
    whole = storage.empty(shape, element_type(pad.result.type))
    for d, (low, size, total) in enumerate(zip(lows, inner, shape, strict=True)):
        for start, count in (0, low), (low + size, total - low - size):
            starts = [*lows[:d], start, *[0] * (len(shape) - d - 1)]
            if count:
                strip = storage.part(whole, starts, [*inner[:d], count, *shape[d + 1 :]])
                fill = make_fill(filler, strip)
                whole = storage.insert(fill.result, whole, starts)
    return whole
