"""Data stored in tiles: `linalg.pack` and `linalg.unpack`, and the copies that do their work."""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, projection
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import before, create, integers, replace, segments
from tilewright.ir.maps import product
from tilewright.ir.storage import Scratch, helper, sizes_of, written
from tilewright.ir.structured import make_copy, make_fill
from tilewright.ir.types import element_type, is_tensor, shape_of


@dataclass(frozen=True)
class Tiling:
    """The plain dimensions in the order in which they are stored: all outer, then those tiled."""

    outer: Sequence[int]
    inner: Sequence[int]

    @property
    def groups(self) -> list[list[int]]:
        """For each plain dimension, the packed ones that it is split into."""
        stored = [*self.outer, *self.inner]
        return [[n for n, d in enumerate(stored) if d == plain] for plain in sorted(self.outer)]

    def packed_sizes(self, sizes: Sequence[Affine], tiles: Sequence[int]) -> list[Affine]:
        tile_of = dict(zip(self.inner, tiles, strict=True))
        return [*(sizes[d].ceildiv(tile_of.get(d, 1)) for d in self.outer), *map(Affine.of, tiles)]


def copy_packed(
    plain: ir.Value, packed: ir.Value, tiling: Tiling, padding: ir.Value | None, scratch: Scratch
) -> ir.Operation:
    """Copies into tiles, whose edges get `padding` or zero. Returns the last copy."""
    element = element_type(plain.type)
    sizes = sizes_of(packed)
    groups = [[sizes[n] for n in group] for group in tiling.groups]
    if not _fills_its_tiles(plain, groups):
        whole = scratch.new([_product(group) for group in groups], element)
        filled = helper(make_fill(padding or build.constant(0, element), whole))
        plain = storage.insert(plain, written(filled), [0] * len(groups))
    source_map = projection(n for group in tiling.groups for n in group)
    return helper(make_copy(storage.expand(plain, groups), packed, source_map))


def copy_unpacked(
    packed: ir.Value, plain: ir.Value, tiling: Tiling, scratch: Scratch
) -> tuple[ir.Operation, ir.Value]:
    """Copies out of tiles. Returns the copy that reads them, and what then holds `plain`."""
    sizes = sizes_of(packed)
    groups = [[sizes[n] for n in group] for group in tiling.groups]
    order = [n for group in tiling.groups for n in group]
    source_map = projection(order.index(n) for n in range(len(order)))
    is_exact = _fills_its_tiles(plain, groups)
    if is_exact and not is_tensor(plain):
        return helper(make_copy(packed, storage.expand(plain, groups), source_map)), plain
    split = scratch.new([sizes[n] for n in order], element_type(packed.type))
    copy = helper(make_copy(packed, split, source_map))
    whole = storage.collapse(written(copy), [len(group) for group in groups])
    if is_exact:
        return copy, storage.cast(whole, plain.type)
    real = storage.part(whole, [0] * len(groups), sizes_of(plain))
    return copy, written(helper(make_copy(real, plain)))


def _fills_its_tiles(plain: ir.Value, groups: list[list[Affine]]) -> bool:
    bounds = Bounds()
    for size, static, group in zip(sizes_of(plain), shape_of(plain.type), groups, strict=True):
        constants = [part.constant for part in group]
        if (static is None) != (None in constants) or constants.count(None) > 1:
            return False
        if not bounds.equal(size, _product(group)):
            return False
    return True


def _product(group: list[Affine]) -> Affine:
    if len(group) == 1:
        return group[0]
    count, tile = group
    if count.constant is None and tile.constant is None:
        return Affine.of(build.binary("arith.muli", build.index(count), build.index(tile)))
    return product(count, tile)


def make_pack(plain: ir.Value, tiling: Tiling, tiles: Sequence[int]) -> ir.Value:
    """A `linalg.pack` of a tensor, padded with zeros."""
    element = element_type(plain.type)
    packed = storage.empty(tiling.packed_sizes(sizes_of(plain), tiles), element)
    operands = [plain, packed, build.constant(0, element)]
    attributes = _attributes(tiling, tiles) | {"operandSegmentSizes": segments(1, 1, 1, 0)}
    return create("linalg.pack", operands, [packed.type], 0, **attributes).result


def make_unpack(
    packed: ir.Value, plain: ir.Value, tiling: Tiling, tiles: Sequence[int]
) -> ir.Value:
    """A `linalg.unpack` into a tensor."""
    attributes = _attributes(tiling, tiles)
    return create("linalg.unpack", [packed, plain], [plain.type], 0, **attributes).result


def _attributes(tiling: Tiling, tiles: Sequence[int]) -> dict[str, ir.Attribute]:
    return {
        "outer_dims_perm": build.static_array(tiling.outer),
        "inner_dims_pos": build.static_array(tiling.inner),
        "static_inner_tiles": build.static_array(tiles),
    }


def decompose_packing(op: ir.Operation) -> list[ir.Operation]:
    """Replaces a `linalg.pack` or `linalg.unpack`, and returns the copy that moves the tiles."""
    source, target = op.operands[0], op.operands[1]
    inner = integers(op, "inner_dims_pos")
    outer = integers(op, "outer_dims_perm") if "outer_dims_perm" in op.attributes else []
    rank = min(len(shape_of(value.type)) for value in (source, target))
    tiling = Tiling(outer or range(rank), inner)
    scratch = Scratch(is_tensor(source))
    with before(op):
        if op.name == "linalg.pack":
            padding = op.operands[2] if integers(op, "operandSegmentSizes")[2] else None
            copy = copy_packed(source, target, tiling, padding, scratch)
            result = written(copy)
        else:
            copy, result = copy_unpacked(source, target, tiling, scratch)
        scratch.release()
    replace(op, [result] if len(op.results) else [])
    return [copy]
