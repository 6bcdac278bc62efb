"""Sorting, and the ops that ask for an element's rank."""

from typing import Any

import torch
from torch import Tensor

from tilewright.frontends.torch.rules.registry import aten, rule, rule_with_op


@rule_with_op(
    aten.amax.default,
    aten.amin.default,
    aten.max.default,
    aten.min.default,
    aten.max.dim,
    aten.min.dim,
    aten.sort.default,
    aten.topk.default,
)
def _without_a_sign(op: Any, x: Tensor, *rest: Any) -> Any:
    """The passes take true, and the byte 255, for -1."""
    if x.dtype not in (torch.bool, torch.uint8):
        return NotImplemented
    found = op(x.int(), *rest)
    return found.to(x.dtype) if isinstance(found, Tensor) else (found[0].to(x.dtype), found[1])


@rule(aten.sort.stable)
def _stable_sort(x: Tensor, *, stable: bool | None, dim: int = -1, descending: bool = False) -> Any:
    del stable  # Every sort of ours is.
    return aten.sort.default(x, dim, descending)


@rule(aten.kthvalue.default)
def _kth_value(x: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> tuple[Tensor, ...]:
    both = [it.narrow(dim, k - 1, 1) for it in torch.sort(x, dim)]
    return tuple(it if keepdim else it.squeeze(dim) for it in both)


@rule(aten.median.dim)
def _median(x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, ...]:
    """The lower of two middles, or else the first NaN. A sort puts those last."""
    size = x.shape[dim]
    numbers = (~x.isnan()).sum(dim, keepdim=True)
    place = numbers.masked_fill(numbers == size, (size - 1) // 2)
    both = [it.gather(dim, place) for it in torch.sort(x, dim)]
    return tuple(it if keepdim else it.squeeze(dim) for it in both)


@rule(aten.median.default)
def _median_of_all(x: Tensor) -> Tensor:
    return x.flatten().median(0).values


@rule(aten.searchsorted.Tensor)
def _search(
    edges: Tensor,
    values: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Counts the edges that come before each value, for which their order does not matter."""
    del sorter
    edges = edges if edges.dim() == 1 else edges.unsqueeze(-2)
    values = values.unsqueeze(-1)
    is_after = edges > values if right or side == "right" else edges >= values
    return (~is_after).sum(-1).to(torch.int32 if out_int32 else torch.int64)
