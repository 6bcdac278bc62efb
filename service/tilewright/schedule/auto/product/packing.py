"""Whether an operand of a product is worth copying into panels."""

from dataclasses import dataclass, replace

from tilewright.ir.analysis.strides import stride_along
from tilewright.schedule.auto.product.roles import Roles
from tilewright.schedule.auto.product.shape import Shape
from tilewright.targets import CACHE_LINE_BYTES

# Packing pays once this many rows share each packed element.
MIN_ROWS_TO_PACK = 32


@dataclass(frozen=True)
class Packing:
    operand: int
    inner_tiles: tuple[int, ...]
    outer_order: tuple[int, ...]
    inner_order: tuple[int, ...]
    flip_sign: bool = False
    # Such an operand is packed whole, before any loop, so that this can be done once.
    is_constant: bool = False
    widens: bool = False


def wide_packing(shape: Shape, roles: Roles) -> Packing | None:
    dimension = shape.dimension(roles.wide, roles.lane)
    if dimension is None:
        return None
    is_free = shape.is_constant(roles.wide)
    if shape.dot_loop is not None and (is_free or shape.count(roles.sharing) > roles.kernel.rows):
        return _for_dot_products(shape, roles, dimension, shape.dot_loop)
    has_panels = shape.sizes[roles.lane] > roles.kernel.columns
    is_worth_it = has_panels and (is_free or _is_worth_a_pass(shape, roles))
    if shape.is_contiguous(roles.wide, roles.lane) and not is_worth_it:
        return None
    packing = _in_panels(shape, roles.wide, dimension, roles.kernel.columns)
    if not is_free:
        return packing
    # Packed whole, a batch lies one matrix after the other, as it is read.
    batches = {shape.dimension(roles.wide, loop) for loop in roles.batches if shape.sizes[loop] > 1}
    tiles = (1 if d in batches else size for d, size in enumerate(packing.inner_tiles))
    return replace(packing, inner_tiles=tuple(tiles))


def narrow_packing(shape: Shape, roles: Roles) -> Packing | None:
    """To widen it, or where each step of the reduction would touch another cache line."""
    view, narrow = shape.view, 1 - roles.wide
    if shape.widens and wide_packing(shape, roles):
        order = tuple(range(len(view.maps[narrow])))
        return Packing(narrow, (0,) * len(order), order, order, widens=True)
    dimension = None if roles.row is None else shape.dimension(narrow, roles.row)
    if dimension is None or shape.dot_loop is not None or not shape.is_matmul:
        return None
    stride = stride_along(view, narrow, view.carried_loops[-1])
    is_scattered = stride is None or stride * shape.width(narrow) >= CACHE_LINE_BYTES
    is_large = shape.elements(narrow) * shape.width(narrow) > shape.target.l2_bytes // 4
    is_reused = shape.sizes[roles.lane] >= 2 * roles.kernel.columns
    if not (is_scattered and is_large and is_reused):
        return None
    return _in_panels(shape, narrow, dimension, roles.kernel.rows)


def _is_worth_a_pass(shape: Shape, roles: Roles) -> bool:
    """A small matrix is close at hand in any layout."""
    matrix_bytes = shape.depth * shape.sizes[roles.lane] * shape.width(roles.wide)
    is_reused = shape.count(roles.sharing) >= MIN_ROWS_TO_PACK
    return is_reused and matrix_bytes > 2 * shape.target.l1_bytes


def _in_panels(shape: Shape, operand: int, dimension: int, size: int) -> Packing:
    dimensions = range(len(shape.view.maps[operand]))
    tiles = tuple(size if d == dimension else 0 for d in dimensions)
    # A convolution's filters are laid out in the order in which its loops come to them.
    by_loop = sorted(dimensions, key=lambda d: min(shape.view.maps[operand][d].loops, default=0))
    inner = (
        *(d for d in (dimensions if shape.is_matmul else by_loop) if d != dimension),
        dimension,
    )
    return Packing(operand, tiles, tuple(dimensions), inner, is_constant=shape.is_constant(operand))


def _for_dot_products(shape: Shape, roles: Roles, across: int, dot_loop: int) -> Packing:
    """Each lane gets the neighbours that one dot product takes."""
    dimensions = range(len(shape.view.maps[roles.wide]))
    down = shape.dimension(roles.wide, dot_loop)
    assert down is not None
    tiles = tuple(
        {across: roles.kernel.columns, down: shape.dot_size}.get(d, 0) for d in dimensions
    )
    outer = (across, *(d for d in dimensions if d != across))
    inner = (*(d for d in outer[1:] if d != down), across, down)
    is_constant = shape.is_constant(roles.wide)
    return Packing(roles.wide, tiles, outer, inner, shape.can_flip_sign, is_constant, shape.widens)
