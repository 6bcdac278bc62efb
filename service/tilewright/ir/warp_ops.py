"""The structured ops that the threads of a warp can share, and what each needs for that."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import combiner, is_product, sum_of_products
from tilewright.ir.gpu import ACCESS_BYTES, is_shared, row_alignment
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_type

HALVES = ("f16", "bf16")
# 256 values for each thread, which is as many registers as it has.
MOST_TILE_ELEMENTS = 8192
MOST_DEPTH = 256
USE_THREADS = "give its tiles to threads instead: `tile: {sizes: [...], loop: threads}`"


@dataclass(frozen=True)
class Tile:
    """An elementwise op. Each thread takes the elements that the tensor cores would give it."""

    # The loops along the output's two dimensions that are longer than 1.
    rows: int
    columns: int


@dataclass(frozen=True)
class Product(Tile):
    """A sum of products, on the tensor cores."""

    depth: int
    # The inputs that have the rows, and the columns.
    left: int
    right: int


@dataclass(frozen=True)
class Reduction:
    """The threads take turns along `loop`, and join their results by shuffles."""

    loop: int


def warp_op(view: Structured, bounds: Bounds) -> Tile | Reduction:
    """Raises a Refusal for an op that a warp cannot share."""
    most = view.most_sizes(bounds)
    if len(view.outputs) != 1 or any(result.loop is None for result in view.maps[-1]):
        raise Refusal("a warp shares only an op with one output, indexed by loops", USE_THREADS)
    if not all(result.is_linear for results in view.maps for result in results):
        raise Refusal("a warp shares no op whose maps divide", USE_THREADS)
    carried = [loop for loop in view.carried_loops if most[loop] != 1]
    if carried and not is_product(view):
        if len(carried) > 1 or combiner(view, 0) is None:
            reason = "shuffles join only one loop, under an associative and commutative op"
            raise Refusal(reason, USE_THREADS)
        return Reduction(carried[0])
    tile = _tile(view, bounds)
    return _product(view, tile, carried, bounds) if is_product(view) else tile


def wide_dimensions(operand: ir.Value, bounds: Bounds) -> list[int]:
    return [d for d, size in enumerate(bounds.sizes(operand)) if bounds.most(size) != 1]


def _tile(view: Structured, bounds: Bounds) -> Tile:
    output = view.outputs[0]
    wide = wide_dimensions(output, bounds)
    if len(wide) != 2:
        raise Refusal(
            f"its output has {len(wide)} dimensions longer than 1, and a warp's tile has 2",
            f"tile the others by 1, or {USE_THREADS}",
        )
    rows, columns = (bounds.most(bounds.size(output, d)) for d in wide)
    if rows is None or columns is None or rows * columns > MOST_TILE_ELEMENTS:
        reason = f"a warp's registers hold a tile of at most {MOST_TILE_ELEMENTS} elements"
        raise Refusal(reason, "use smaller tiles, for example 64 by 64")
    return Tile(*(view.maps[-1][d].loop or 0 for d in wide))


def _product(view: Structured, tile: Tile, carried: list[int], bounds: Bounds) -> Product:
    if not suits_tensor_cores(view):
        reason = "the tensor cores sum products of two f16 or two bf16 operands, in f32"
        raise Refusal(reason, USE_THREADS)
    if len(carried) != 1 or (view.most_sizes(bounds)[carried[0]] or MOST_DEPTH + 1) > MOST_DEPTH:
        reason = f"the tensor cores sum along one loop, of 2 to {MOST_DEPTH} iterations"
        raise Refusal(reason, "tile that loop, for example by 32, and any other sum by 1")
    left = 0 if tile.rows in view.loops_of(0) else 1
    for number, own, other in (
        (left, tile.rows, tile.columns),
        (1 - left, tile.columns, tile.rows),
    ):
        loops = [result.loop for result in view.maps[number]]
        if None in loops or loops.count(own) != 1 or loops.count(carried[0]) != 1 or other in loops:
            raise Refusal(f"operand {number} is not indexed as a factor of a matmul", USE_THREADS)
        operand, dimensions = view.operands[number], map(loops.index, (own, carried[0]))
        is_aligned = ACCESS_BYTES in (row_alignment(operand, d, bounds) for d in dimensions)
        if not (is_shared(root(operand)) and is_aligned):
            raise Refusal(
                f"the tensor cores read operand {number} from workgroup memory, "
                f"in rows that start at multiples of {ACCESS_BYTES} bytes",
                "use `promote: {operands: [0, 1], memory_space: workgroup}` before the warps' "
                "`tile`, and multiples of 8 as sizes",
            )
    return Product(tile.rows, tile.columns, carried[0], left, 1 - left)


def suits_tensor_cores(view: Structured) -> bool:
    """As far as its body and its element types tell."""
    if (found := sum_of_products(view)) is None:
        return False
    left, right, output = (str(element_type(view.operands[n].type)) for n in (0, 1, -1))
    only_widens = all(cast.name == "arith.extf" for casts in found.casts for cast in casts)
    return left == right and left in HALVES and output in (left, "f32") and only_widens
