"""`pack`: keys and values are copied so that those of one head lie together, key after key."""

from dataclasses import replace

from tilewright.ir import storage
from tilewright.ir.affine import projection
from tilewright.ir.body import is_product
from tilewright.ir.ops.attention import Attention, Member
from tilewright.ir.structured import make_copy
from tilewright.ir.tags import name_part, source_location
from tilewright.ir.types import element_type, shape_of


def packed(found: Attention) -> Attention:
    members = {op: _packed(member) for op, member in found.members.items()}
    return replace(found, product=_packed(found.product), members=members)


def is_scattered(found: Attention) -> bool:
    """Whether there is anything to pack."""
    return any(_orders(member) for member in (found.product, *found.members.values()))


def _packed(member: Member) -> Member:
    inputs, maps = list(member.view.inputs), list(member.view.maps)
    for number, order in _orders(member).items():
        source, sizes = inputs[number], storage.sizes_of(inputs[number])
        with source_location(member.view.op):
            blank = storage.empty([sizes[d] for d in order], element_type(source.type))
            copy = make_copy(source, blank, projection(map(order.index, range(len(order)))))
        inputs[number] = name_part(copy, "pack").result
        maps[number] = tuple(maps[number][d] for d in order)
    return replace(member, view=replace(member.view, inputs=inputs, maps=maps))


def _orders(member: Member) -> dict[int, list[int]]:
    """By input that all tiles of rows read: its dimensions as they should be, if they are not."""
    view, orders = member.view, {}
    places = {loop: place for place, loop in enumerate([*member.rows, member.key])}
    for number in (0, 1) if is_product(view) else ():
        if member.rows[-1] in view.loops_of(number):
            continue
        ranks = [places.get(index.loop, len(places)) for index in view.maps[number]]
        sizes = shape_of(view.inputs[number].type)
        long = [rank for rank, size in zip(ranks, sizes, strict=True) if size != 1]
        if long != sorted(long):
            orders[number] = sorted(
                range(len(ranks)), key=lambda d: ranks[d] if sizes[d] != 1 else -1
            )
    return orders
