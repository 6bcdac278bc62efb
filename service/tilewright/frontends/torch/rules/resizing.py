"""Interpolation: nearest, linear, and with antialiasing, which is the default for an image."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table
from torch.fx.experimental.symbolic_shapes import statically_known_true

from tilewright.frontends.torch.rules.registry import aten, rule, rule_with_op

# Its height and its width together.
SMALL_IMAGE = 128


@rule(aten.upsample_linear1d.vec, aten.upsample_bilinear2d.vec, aten.upsample_trilinear3d.vec)
def _linear(x: Tensor, sizes: Any, align_corners: bool, scales: Sequence[float] | None) -> Any:
    if scales:
        pairs = zip(x.shape[2:], scales, strict=True)
        scales = [1.0 if _stays(old, torch.sym_int(old * it)) else it for old, it in pairs]
    # PyTorch has one rule for all ranks, and lists it under this op.
    return decomposition_table[aten.upsample_bilinear2d.vec](x, sizes, align_corners, scales)


def _stays(old_size: int, size: int) -> bool:
    """PyTorch's kernels then copy along the axis, whatever the scale."""
    return bool(statically_known_true(size == old_size))


@rule(aten.upsample_nearest2d.vec)
def _nearest(x: Tensor, sizes: Any, scales: Sequence[float] | None) -> Any:
    """One of PyTorch's kernels drops a scale's fraction that adds no pixel."""
    if not scales or all(scale % 1 == 0 for scale in scales):
        return decomposition_table[aten.upsample_nearest2d.vec](x, sizes, scales)
    sizes = [torch.sym_int(old * scale) for old, scale in zip(x.shape[2:], scales, strict=True)]
    is_small = torch.full((), sum(sizes)) <= SMALL_IMAGE
    has_channels_last = x.is_contiguous(memory_format=torch.channels_last)
    drops_fractions = is_small | (has_channels_last and statically_known_true(x.shape[1] > 3))
    for axis, size, scale in zip((2, 3), sizes, scales, strict=True):
        places, old = torch.arange(size), x.shape[axis]
        sources = (places * (1 / scale)).long().clamp(max=old - 1)
        for whole in (1, 2):
            adds_no_pixel = torch.full((), size - whole * old) == 0
            sources = torch.where(drops_fractions & adds_no_pixel, places // whole, sources)
        x = x.index_select(axis, sources)
    return x


def _triangle(distance: Tensor) -> Tensor:
    return 1 - distance


def _cubic(distance: Tensor) -> Tensor:
    """Keys' kernel, with a = -0.5."""
    near = (1.5 * distance - 2.5) * distance * distance + 1
    far = ((2.5 - 0.5 * distance) * distance - 4) * distance + 2
    return torch.where(distance < 1, near, far)


# With the distance at which each ends.
FILTERS = {
    aten._upsample_bilinear2d_aa.default: (_triangle, 1),
    aten._upsample_bicubic2d_aa.default: (_cubic, 2),
}


@rule_with_op(*FILTERS)
def _antialiased(
    op: Any,
    images: Tensor,
    sizes: Sequence[int],
    align_corners: bool,
    scales_h: float | None = None,
    scales_w: float | None = None,
) -> Any:
    # Bytes are resized in fixed point.
    if not images.is_floating_point() or align_corners:
        return NotImplemented
    wide = images.to(torch.promote_types(images.dtype, torch.float32))
    for size, scale in (sizes[1], scales_w), (sizes[0], scales_h):
        wide = _resized_rows(op, wide, size, scale).mT
    return wide.to(images.dtype)


def _resized_rows(op: Any, images: Tensor, size: int, scale: float | None) -> Tensor:
    weight_at, radius = FILTERS[op]
    old_size = images.shape[-1]
    if scale and not _stays(old_size, size):
        step, widest = images.new_full((), 1 / scale), math.ceil(1 / scale)
    else:
        step, widest = images.new_full((), old_size) / size, (old_size + size - 1) // size
    # To shrink, the filter is stretched over all the pixels that become one.
    stretch = step.clamp(min=1)
    centres = (torch.arange(size).to(images.dtype)[:, None] + 0.5) * step
    places = (centres - radius * stretch + 0.5).floor() + torch.arange(2 * radius * widest + 1)
    distances = (places + 0.5 - centres).abs() / stretch
    counts = (distances < radius) & (places >= 0) & (places < old_size)
    weights = torch.where(counts, weight_at(distances), 0)
    pixels = torch.where(counts, images[..., places.long().clamp(0, old_size - 1)], 0)
    return (pixels * (weights / weights.sum(-1, keepdim=True))).sum(-1)
