"""Convolutions and pools."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from tilewright.frontends.torch.rules.registry import aten, rule, rule_with_op

RANKS_WITH_A_BATCH = {aten.avg_pool2d.default: 4, aten.avg_pool3d.default: 5}
NO_PLACE = 2**62


@rule_with_op(*RANKS_WITH_A_BATCH)
def _mean_pool(op: Any, x: Tensor, *rest: Any) -> Any:
    """The passes need a batch."""
    return NotImplemented if x.dim() == RANKS_WITH_A_BATCH[op] else op(x.unsqueeze(0), *rest)[0]


@rule(aten._adaptive_avg_pool2d.default, aten._adaptive_avg_pool3d.default)
def _adaptive_mean(x: Tensor, sizes: Sequence[int]) -> Any:
    """For dynamic sizes, the passes take all windows for equally long."""
    is_static = all(isinstance(it, int) for it in (*x.shape[-len(sizes) :], *sizes))
    if is_static and x.dim() == len(sizes) + 2:
        return NotImplemented
    means = x.to(torch.promote_types(x.dtype, torch.float32))
    for size in reversed(sizes):
        places, last = _adaptive_windows(means.shape[-1], size)
        is_inside = places <= last
        sums = torch.where(is_inside, means[..., places.minimum(last)], 0).sum(-1)
        means = (sums / is_inside.sum(-1)).movedim(-1, -len(sizes))
    return means.to(x.dtype)


@rule(aten.adaptive_max_pool2d.default, aten.adaptive_max_pool3d.default)
def _adaptive_maximum(x: Tensor, sizes: Sequence[int]) -> tuple[Tensor, Tensor]:
    """The passes need a batch and static sizes."""
    pairs = zip(x.shape[-len(sizes) :], sizes, strict=True)
    return _maxima(x, [torch.minimum(*_adaptive_windows(*pair)) for pair in pairs])


def _maximum_and_place(
    rank: int,
    x: Tensor,
    sizes: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    dilation: Sequence[int] = (1,),
    ceil_mode: bool = False,
) -> tuple[Tensor, Tensor]:
    """The passes give no place to NaN, and to -inf one in the padding."""
    windows = []
    for axis, length in enumerate(x.shape[-rank:]):
        size, step, margin, gap = (
            it[axis % len(it)] for it in (sizes, stride or sizes, padding, dilation)
        )
        count = (length + 2 * margin - gap * (size - 1) - 1 + (step - 1) * ceil_mode) // step + 1
        count = torch.sym_min(count, (length + margin + step - 1) // step)
        starts = torch.arange(count)[:, None] * step - margin
        first, last = starts % gap, length - 1 - (length - 1 - starts) % gap
        windows.append((starts + gap * torch.arange(size)).minimum(last).maximum(first))
    return _maxima(x, windows)


# Only for a model that uses the places: where it does not, the passes' form is faster.
PLACES_OF_MAXIMA = {
    aten.max_pool2d_with_indices.default: functools.partial(_maximum_and_place, 2),
    aten.max_pool3d_with_indices.default: functools.partial(_maximum_and_place, 3),
}


def _maxima(x: Tensor, windows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Also the place of each: that of the last NaN, or else of the first such number."""
    image = x.shape[-len(windows) :]
    origins = torch.arange(math.prod(image)).view(image).expand_as(x)
    for places in reversed(windows):
        values, origins = x[..., places], origins[..., places]
        x = values.amax(-1)
        of_numbers = torch.where(values == x.unsqueeze(-1), origins, NO_PLACE)
        # With its sign turned, the last NaN has the least place of all.
        origins = torch.where(values.isnan(), -origins, of_numbers).amin(-1).abs()
        x, origins = (it.movedim(-1, -len(windows)) for it in (x, origins))
    return x, origins


def _adaptive_windows(length: int, count: int) -> tuple[Tensor, Tensor]:
    """A row of places for each window, enough for the longest. Also the last place of each."""
    numbers = torch.arange(count)[:, None]
    first, last = numbers * length // count, ((numbers + 1) * length - 1) // count
    return first + torch.arange((length - 1) // count + 2), last


@rule(aten.convolution.default)
def _convolution(
    x: Tensor,
    filters: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Any:
    """The passes fail on some transposed ones in groups, such as those of one channel each."""
    if not transposed or groups == 1:
        return NotImplemented
    axes = range(2, x.dim())
    amounts: list[int] = []
    for axis in axes:
        step, cut, gap, extra = (
            it[(axis - 2) % len(it)] for it in (stride, padding, dilation, output_padding)
        )
        x = _spread(x, axis, step)
        margin = gap * (filters.shape[axis] - 1) - cut
        amounts = [margin, margin + extra - (step - 1), *amounts]
    turned = filters.unflatten(0, (groups, -1)).transpose(1, 2).flatten(0, 1).flip(list(axes))
    ones, zeros = [1] * len(axes), [0] * len(axes)
    padded = aten.constant_pad_nd(x, amounts)
    return aten.convolution(padded, turned, bias, ones, zeros, dilation, False, zeros, groups)


def _spread(x: Tensor, axis: int, step: int) -> Tensor:
    """With `step - 1` zeros after each element."""
    amounts = [0, 0] * (x.dim() - axis - 1) + [0, step - 1]
    return aten.constant_pad_nd(x.unsqueeze(axis + 1), amounts).flatten(axis, axis + 1)
