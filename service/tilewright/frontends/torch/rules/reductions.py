"""Norms, means and running totals."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tilewright.frontends.torch.rules.registry import aten, rule, rule_with_op

Parts = Sequence[Tensor]


@rule(aten._native_batch_norm_legit_no_training.default)
def _batch_norm(
    images: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    _momentum: float,
    epsilon: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """As PyTorch's CPU kernel does it: one factor and one term for each channel."""
    wide = torch.promote_types(images.dtype, torch.float32)
    factor = torch.rsqrt(variance.to(wide) + epsilon)
    factor = factor if weight is None else factor * weight
    term = -mean * factor if bias is None else bias - mean * factor
    by_channel = [-1] + [1] * (images.dim() - 2)
    result = images * factor.view(by_channel) + term.view(by_channel)
    return result.to(images.dtype), mean.new_empty(0), mean.new_empty(0)


@rule(aten.linalg_vector_norm.default)
def _norm(
    x: Tensor,
    order: float = 2,
    dim: Sequence[int] | None = None,
    keepdim: bool = False,
    *,
    dtype: torch.dtype | None = None,
) -> Any:
    """The passes use the formula with powers for all orders, and round each power."""
    sizes = x.to(dtype or x.dtype)
    if order == 0:
        return (sizes != 0).sum(dim, keepdim).to(sizes.real.dtype)
    if math.isinf(order):
        return (torch.amax if order > 0 else torch.amin)(sizes.abs(), dim or (), keepdim)
    if sizes.itemsize < 4:
        return aten.linalg_vector_norm(x.float(), order, dim, keepdim).to(sizes.dtype)
    return NotImplemented


@rule_with_op(aten._softmax.default, aten._log_softmax.default)
def _softmax(op: Any, x: Tensor, *rest: Any) -> Any:
    """The passes never end on a tensor without dimensions."""
    return NotImplemented if x.dim() else op(x[None], *rest)[0]


@rule(aten._cdist_forward.default)
def _distances(left: Tensor, right: Tensor, order: float, _mode: int | None) -> Tensor:
    return aten.linalg_vector_norm(left.unsqueeze(-2) - right.unsqueeze(-3), order, [-1])


@rule_with_op(aten.mean.default, aten.mean.dim)
def _mean(op: Any, x: Tensor, *rest: Any, dtype: torch.dtype | None = None) -> Any:
    return NotImplemented if dtype is None else op(x.to(dtype), *rest)


@rule_with_op(aten.var.correction, aten.std.correction, aten.var_mean.correction)
def _spread(
    op: Any, x: Tensor, dim: Any = None, *, correction: float | None = None, keepdim: bool = False
) -> Any:
    """The passes divide by a negative number if the correction is more than the count."""
    correction = 1 if correction is None else correction
    if correction <= 1 and statically_known_true(x.numel() > 0):
        return NotImplemented
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    mean = wide.mean(dim, keepdim=True)
    squares = (wide - mean).abs().square().sum(dim, keepdim)
    count = math.prod(x.shape[axis] for axis in dim) if dim and x.dim() else x.numel()
    variance = squares / (wide.new_full((), count).real - correction).clamp(min=0)
    spread = (variance.sqrt() if op is aten.std.correction else variance).to(x.real.dtype)
    with_mean = op is aten.var_mean.correction
    return (spread, mean.view_as(spread).to(x.dtype)) if with_mean else spread


@rule_with_op(aten.cumsum.default, aten.cumprod.default)
def _running_total(op: Any, x: Tensor, dim: int, *, dtype: torch.dtype | None = None) -> Any:
    """The passes round a total of 16 bits after each element."""
    dtype = dtype or x.dtype
    is_narrow = dtype in (torch.float16, torch.bfloat16)
    return op(x.to(dtype).float(), dim).to(dtype) if is_narrow else NotImplemented


@rule(aten.logcumsumexp.default)
def _running_log_of_sum(x: Tensor, dim: int) -> Tensor:
    """The passes' exponentials overflow."""
    if not isinstance(x.shape[dim], int):
        row = x.movedim(dim, -1).unsqueeze(-2)
        places = torch.arange(row.shape[-1])
        so_far = torch.where(places <= places[:, None], row, -math.inf)
        return so_far.logsumexp(-1).movedim(-1, dim)
    wide = x.to(torch.promote_types(x.dtype, torch.float32))
    (total,) = _running([wide], dim, lambda old, new: [torch.logaddexp(*old, *new)])
    return total.to(x.dtype)


@rule_with_op(aten.cummax.default, aten.cummin.default)
def _running_extreme(op: Any, x: Tensor, dim: int) -> Any:
    def better(old: Parts, new: Parts) -> Parts:
        wins = new[0] >= old[0] if op is aten.cummax.default else new[0] <= old[0]
        return [torch.where(wins | new[0].isnan(), *pair) for pair in zip(new, old, strict=True)]

    if not isinstance(x.shape[dim], int):
        return NotImplemented
    places = torch.arange(x.shape[dim]).view([-1] + [1] * (x.dim() - dim % x.dim() - 1))
    return tuple(_running([x, places.expand_as(x)], dim, better))


def _running(parts: Parts, dim: int, combine: Callable[[Parts, Parts], Parts]) -> Parts:
    """Each round doubles how far back an element has looked."""
    size, reach = parts[0].shape[dim], 1
    while reach < size:
        earlier, later = ([it.narrow(dim, at, size - reach) for it in parts] for at in (0, reach))
        pairs = zip(parts, combine(earlier, later), strict=True)
        parts = [torch.cat([old.narrow(dim, 0, reach), new], dim) for old, new in pairs]
        reach *= 2
    return parts
