"""Ops that only move elements."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tilewright.errors import InputError
from tilewright.frontends.torch.rules.registry import aten, rule, rule_with_op

PADS = ("reflection", "replication")


@rule(aten.split_with_sizes.default)
def _split(whole: Tensor, sizes: list[int], dim: int = 0) -> list[Tensor]:
    """PyTorch's rule uses `as_strided`, which the passes make a gather."""
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [aten.slice(whole, dim, start, end) for start, end in edges]


@rule(aten.cat.default)
def _concatenate(parts: Sequence[Tensor], dim: int = 0) -> Any:
    """An empty vector goes with any shape. Caches of keys and values start as one."""
    rank = max(part.dim() for part in parts)
    kept = [part for part in parts if part.dim() == rank]
    if len(kept) == len(parts):
        return NotImplemented
    dtype = functools.reduce(torch.promote_types, (part.dtype for part in parts))
    return torch.cat(kept, dim).to(dtype)


@rule(aten.roll.default)
def _roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Any:
    """The passes go round only once."""
    if not dims:
        return x.flatten().roll(shifts, 0).view(x.shape)
    moves = [(dim, shift, x.shape[dim]) for dim, shift in zip(dims, shifts, strict=True)]
    if all(statically_known_true(abs(shift) <= size) for _, shift, size in moves):
        return NotImplemented
    for dim, shift, size in moves:
        x = x.index_select(dim, (torch.arange(size) - shift) % size)
    return x


@rule_with_op(*(getattr(aten, f"{kind}_pad{rank}d").default for kind in PADS for rank in (1, 2, 3)))
def _pad_from_within(op: Any, x: Tensor, amounts: Sequence[int]) -> Any:
    """The passes cannot crop, which a negative amount asks for."""
    crops = any(statically_known_true(amount < 0) for amount in amounts)
    return decomposition_table[op](x, amounts) if crops else NotImplemented


@rule(aten.diag_embed.default)
def _diagonal_matrix(x: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """With an offset, the passes read out of bounds."""
    by_column = aten.constant_pad_nd(x, [max(offset, 0), max(-offset, 0)])
    places = torch.arange(by_column.shape[-1])
    is_on = places[:, None] + offset == places
    matrix = torch.where(is_on, by_column.unsqueeze(-2), x.new_zeros(()))
    return matrix.movedim((-2, -1), (dim1, dim2))


@rule(aten.permute.default)
def _permute(x: Tensor, dims: Sequence[int]) -> Any:
    """The passes refuse some orders that count from the end."""
    return (
        x.permute([dim % x.dim() for dim in dims]) if min(dims, default=0) < 0 else NotImplemented
    )


@rule(aten.select_scatter.default)
def _write_row(x: Tensor, row: Tensor, dim: int, index: int) -> Any:
    """Along a dynamic size, the passes take -1 for the empty slice from -1 to 0."""
    if not statically_known_true(index < 0):
        return NotImplemented
    return x.select_scatter(row, dim, index + x.shape[dim])


@rule(aten.as_strided.default)
def _strided(
    x: Tensor, sizes: Sequence[int], strides: Sequence[int], offset: int | None = None
) -> Any:
    """Strides count in PyTorch's memory, and the passes take that for rows one after another."""
    if x.is_contiguous() and (offset is None or x.storage_offset() == 0):
        return NotImplemented
    in_memory = x.permute(sorted(range(x.dim()), key=lambda axis: -x.stride(axis)))
    start = 0 if offset is None else offset - x.storage_offset()
    last = start + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
    if not in_memory.is_contiguous() or start < 0 or last >= x.numel():
        cause = "the model calls `as_strided` on a part of a tensor, and may reach outside it"
        raise InputError.at("ir", f"{cause}\ncall it on the whole tensor, or on a `clone()`")
    return in_memory.flatten().clone().as_strided(sizes, strides, start)
