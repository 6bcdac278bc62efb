"""StableHLO's ops on windows: cumulative ones, and the gradient of a pooling."""

import math

from iree.compiler import ir

from tilewright.frontends.expansion import moving
from tilewright.frontends.expansion.scalars import integer
from tilewright.frontends.importing import combiners, hlo
from tilewright.ir import storage
from tilewright.ir.edit import add_block, applied, body, create, inside, integers, replace
from tilewright.ir.types import element_type

STEPS = "window_strides", "base_dilations", "window_dilations"
# The place of an element of the padding.
NOWHERE = -1


def tell_scans_apart(op: ir.Operation) -> None:
    """The passes take any window as long as its axis for a forward scan, whatever the padding."""
    source, sizes = op.operands[0], integers(op, "window_dimensions")
    axes = [axis for axis, size in enumerate(sizes) if size != 1]
    has_steps = any(set(integers(op, name)) - {1} for name in STEPS if name in op.attributes)
    if len(op.results) != 1 or len(axes) != 1 or has_steps or "padding" not in op.attributes:
        return
    (axis,), padding = axes, integers(op, "padding")
    if sizes[axis] != hlo.shape(source)[axis]:
        return
    forwards, backwards = (
        [(sizes[axis] - 1) * (n == end) for n in range(len(padding))]
        for end in (2 * axis, 2 * axis + 1)
    )
    combine = combiners.of(op)
    if combine is None or padding not in (forwards, backwards) or not combiners.starts_neutral(op):
        _pad_first(op, padding)
        return
    flipped = [axis] if padding == backwards else []
    terms = hlo.reverse(hlo.signless(source), flipped)
    scanned = hlo.reverse(moving.scan(terms, axis, combine), flipped)
    replace(op, [storage.cast(hlo.bits_as(scanned, element_type(source.type)), op.result.type)])


def _pad_first(op: ir.Operation, padding: list[int]) -> None:
    source, low, high = op.operands[0], padding[::2], padding[1::2]
    sizes = [
        size if ir.ShapedType.is_dynamic_size(size) else size + ahead + behind
        for size, ahead, behind in zip(hlo.shape(source), low, high, strict=True)
    ]
    op.operands[0] = hlo.made(
        "pad",
        list(op.operands),
        hlo.with_shape(source, sizes),
        edge_padding_low=hlo.array(low),
        edge_padding_high=hlo.array(high),
        interior_padding=hlo.array([0] * len(sizes)),
    )
    del op.attributes["padding"]


def select_then_scatter(op: ir.Operation) -> None:
    """The passes know only windows that do not overlap."""
    operand, source, start = op.operands
    if not hlo.is_static(operand, source) or "window_dimensions" not in op.attributes:
        return
    flat = hlo.with_shape(op.result, [math.prod(hlo.shape(operand))])
    whole = hlo.made("broadcast_in_dim", [start], flat, broadcast_dimensions=hlo.array([]))
    count = math.prod(hlo.shape(source))
    places, updates = hlo.reshape(_selected(op), [count, 1]), hlo.reshape(source, [count])
    numbers = ir.Attribute.parse(
        "#stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0],"
        " index_vector_dim = 1>"
    )
    scatter = create(
        "stablehlo.scatter", [whole, places, updates], [flat], 1, scatter_dimension_numbers=numbers
    )
    block = add_block(scatter, list(body(op, 1).arguments.types))
    with inside(block):
        create("stablehlo.return", applied(body(op, 1), *block.arguments))
    replace(op, [hlo.reshape(scatter.result, hlo.shape(operand))])


def _selected(op: ir.Operation) -> ir.Value:
    """For each window, the place of its chosen element in the flattened operand."""
    operand, source, _ = op.operands
    sizes = hlo.shape(operand)
    places = hlo.reshape(hlo.iota([math.prod(sizes)], 0), sizes)
    starts = [op.operands[2], hlo.constant(NOWHERE, integer(64))]
    kept = ("window_dimensions", "window_strides", "padding")
    search = create(
        "stablehlo.reduce_window",
        [operand, places, *starts],
        [hlo.with_shape(it, hlo.shape(source)) for it in (operand, places)],
        1,
        **{name: op.attributes[name] for name in kept if name in op.attributes},
    )
    block = add_block(search, [start.type for start in starts] * 2)
    best, best_place, new, new_place = block.arguments
    with inside(block):
        (is_preferred,) = applied(body(op), best, new)
        nowhere = hlo.constant(NOWHERE, integer(64))
        wins = hlo.apply("and", is_preferred, hlo.compare("NE", best_place, nowhere))
        stays = hlo.apply("or", wins, hlo.compare("EQ", new_place, nowhere))
        pairs = (best, new), (best_place, new_place)
        create("stablehlo.return", [hlo.apply("select", stays, *pair) for pair in pairs])
    return search.results[1]
