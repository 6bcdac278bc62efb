"""Reading and writing at the places that a tensor names."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true, sym_eq

from tilewright.frontends.torch.rules.registry import aten, rule, rule_with_op

Indices = Sequence[Tensor | None]


def is_mask(index: Tensor | None) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _have_one_shape(left: Tensor, right: Tensor) -> bool:
    is_equal = left.dim() == right.dim() and sym_eq(left.shape, right.shape)
    return bool(statically_known_true(is_equal))


def _are_adjacent(axes: Collection[int]) -> bool:
    return max(axes) - min(axes) < len(axes)


def _flat_places(indices: Sequence[Tensor], sizes: Sequence[int]) -> Tensor:
    """An index that is out of bounds stays so, and does not reach another row."""
    places, is_outside = torch.zeros((), dtype=torch.int64), torch.zeros((), dtype=torch.bool)
    for index, size in zip(indices, sizes, strict=True):
        places = places * size + index.long()
        is_outside = is_outside | (index < 0) | (index >= size)
    return places.masked_fill(is_outside, math.prod(sizes))


def _has_narrow(indices: Indices) -> bool:
    return any(it is not None and it.dtype == torch.int32 for it in indices)


def _widened(indices: Indices) -> Indices:
    return [it if it is None or is_mask(it) else it.long() for it in indices]


@rule(aten.index.Tensor)
def _index(x: Tensor, indices: Indices) -> Any:
    if _has_narrow(indices):
        return aten.index(x, _widened(indices))
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    is_static = all(isinstance(size, int) for index in given.values() for size in index.shape)
    if is_static or len(given) == 1 or any(map(is_mask, indices)):
        return NotImplemented
    # The passes cannot broadcast indices of dynamic sizes, so they get a single one.
    first = min(given) if _are_adjacent(given) else 0
    last = first + len(given) - 1
    together = x.movedim(list(given), list(range(first, last + 1)))
    counted = [torch.where(it < 0, it + x.shape[axis], it) for axis, it in given.items()]
    places = _flat_places(counted, together.shape[first : last + 1])
    return aten.index(together.flatten(first, last), [*[None] * first, places])


@rule(aten.index_put.default)
def _put(x: Tensor, indices: Indices, values: Tensor, accumulate: bool = False) -> Any:
    if _has_narrow(indices):
        return aten.index_put(x, _widened(indices), values, accumulate)
    given = {axis: index for axis, index in enumerate(indices) if index is not None}
    if any(map(is_mask, indices)):
        if len(given) > 1:
            return NotImplemented
        ((axis, mask),) = given.items()
        return _put_under_mask(x, axis, mask.bool(), values, accumulate)
    if _are_adjacent(given):
        return NotImplemented
    # The axes of indices that stand apart come first in the values.
    order = [*given, *(axis for axis in range(x.dim()) if axis not in given)]
    written = aten.index_put(x.permute(order), list(given.values()), values, accumulate)
    return written.permute([order.index(axis) for axis in range(x.dim())])


def _put_under_mask(x: Tensor, axis: int, mask: Tensor, values: Tensor, accumulate: bool) -> Tensor:
    """The passes take a mask for the indices 0 and 1."""
    flat, chosen = x.flatten(axis, axis + mask.dim() - 1), mask.flatten()
    values = values[(None,) * (flat.dim() - values.dim())]
    if not statically_known_true(values.shape[axis] == 1):
        # With one more row, there is one to read even if the mask chooses nothing.
        spare = values.new_zeros([1 if n == axis else size for n, size in enumerate(values.shape)])
        places = chosen.cumsum(0).clamp(max=values.shape[axis])
        values = torch.cat([spare, values], axis).index_select(axis, places)
    chosen = chosen.view([-1] + [1] * (flat.dim() - axis - 1))
    written = torch.where(chosen, flat + values if accumulate else values, flat)
    return written.to(x.dtype).reshape(x.shape)


@rule(aten.masked_scatter.default)
def _masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """The passes need static sizes."""
    x, mask = torch.broadcast_tensors(x, mask)
    return _put_under_mask(x, 0, mask, source.flatten(), accumulate=False)


@rule_with_op(aten.scatter.src, aten.scatter.value, aten.scatter_add.default)
def _scatter(
    op: Any, x: Tensor, dim: int, index: Tensor, source: Tensor | float, *rest: Any, **options: Any
) -> Any:
    """The passes crash on most operands that differ in shape, so they get vectors."""
    others = [x, source] if isinstance(source, Tensor) else [x]
    if all(_have_one_shape(index, it) for it in (others if x.dim() > 1 else others[1:])):
        return NotImplemented
    if isinstance(source, Tensor):
        source = source[tuple(slice(size) for size in index.shape)].flatten()
    indices = [
        torch.arange(size).view([-1] + [1] * (x.dim() - axis - 1))
        for axis, size in enumerate(index.shape)
    ]
    indices[dim] = index
    places = _flat_places(indices, x.shape)
    return op(x.flatten(), 0, places.flatten(), source, *rest, **options).view(x.shape)


@rule(aten.scatter_reduce.two)
def _scatter_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, *, include_self: bool = True
) -> Any:
    if reduce in ("amax", "amin") and x.is_floating_point() and not include_self:
        # The passes would start from the last finite number.
        start = x.scatter(dim, index, -math.inf if reduce == "amax" else math.inf)
        return start.scatter_reduce(dim, index, source, reduce)
    if reduce != "mean" or x.is_floating_point():
        op = aten.scatter_reduce.two
        return _scatter(op, x, dim, index, source, reduce, include_self=include_self)
    # A mean of integers rounds down, and the passes round towards zero.
    sums = x.scatter_reduce(dim, index, source, "sum", include_self=include_self)
    counts = torch.full_like(x, include_self).scatter_add(dim, index, torch.ones_like(source))
    return sums // counts.clamp(min=1)


@rule(aten.repeat_interleave.Tensor)
def _repeated_places(repeats: Tensor, *, output_size: int | None = None) -> Any:
    if output_size is None:
        return NotImplemented
    places = torch.searchsorted(repeats.cumsum(0), torch.arange(output_size), right=True)
    return places.to(repeats.dtype)


@rule(aten.embedding_bag.padding_idx)
def _embedding_bag(
    table: Tensor,
    indices: Tensor,
    offsets: Tensor,
    _scales_gradient: bool,
    mode: int,
    _is_sparse: bool,
    factors: Tensor | None,
    has_last_offset: bool,
    padding: int | None,
) -> tuple[Tensor, ...]:
    """The passes read past the offsets. Only a gradient needs the results after the first."""
    count = offsets.shape[0] - int(has_last_offset)
    bags = torch.searchsorted(offsets, torch.arange(indices.shape[0]), right=True) - 1
    if padding is not None:  # What is left out goes to one more bag.
        bags = bags.masked_fill(indices == padding % table.shape[0], count)
    rows = aten.embedding(table, indices)
    rows = rows if factors is None else rows * factors[:, None]
    reduced = table.new_zeros(count + 1, table.shape[1]).scatter_reduce(
        0, bags[:, None].expand_as(rows), rows, ("sum", "mean", "amax")[mode], include_self=False
    )
    return reduced[:count], *(offsets.new_empty(0) for _ in range(3))
