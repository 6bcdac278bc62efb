"""The ops that PyTorch rewrites before the passes see them.

All of its default rules together lead to ops that the passes lack, so these are chosen.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._decomp import decomposition_table, get_decompositions
from torch.fx.experimental.symbolic_shapes import statically_known_true

aten = torch.ops.aten
CHOSEN = (
    aten._native_batch_norm_legit,
    aten._scaled_dot_product_flash_attention_for_cpu,
    aten.lift_fresh_copy,
    aten.native_batch_norm,
    aten.split,
    aten.unbind,
)
MIRRORING = tuple(getattr(aten, f"reflection_pad{rank}d").default for rank in (1, 2, 3))


def table() -> dict[Any, Callable[..., Any]]:
    defaults = torch.export.default_decompositions()
    key = torch.DispatchKey.CompositeImplicitAutograd
    composite = {op: rule for op, rule in defaults.items() if op.has_kernel_for_dispatch_key(key)}
    own = {
        aten._native_batch_norm_legit_no_training.default: _batch_norm,
        aten.split_with_sizes.default: _split,
        aten.roll.default: _roll,
        **{op: functools.partial(_mirroring, op) for op in MIRRORING},
    }
    return {**composite, **get_decompositions(CHOSEN), **own}


def rules_for(names: set[str]) -> dict[Any, Callable[..., Any]]:
    rules = {**decomposition_table, **dict(torch.export.default_decompositions().items())}
    return {op: rule for op, rule in rules.items() if str(op) in names}


def _split(whole: Tensor, sizes: list[int], dim: int = 0) -> list[Tensor]:
    """PyTorch's rule uses `as_strided`, which the passes make a gather."""
    edges = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [aten.slice(whole, dim, start, end) for start, end in edges]


def _roll(x: Tensor, shifts: Sequence[int], dims: Sequence[int] = ()) -> Any:
    """The passes go round only once."""
    sizes = [x.shape[dim] for dim in dims] or [x.numel()]
    pairs = list(zip(shifts, sizes, strict=True))
    if all(statically_known_true(abs(shift) <= size) for shift, size in pairs):
        return NotImplemented
    rolled = x if dims else x.flatten()
    for dim, (shift, size) in zip(dims or [0], pairs, strict=True):
        places = (torch.arange(size) - shift) % size
        rolled = rolled.index_select(dim, places)
    return rolled.view(x.shape)


def _mirroring(op: Any, x: Tensor, amounts: Sequence[int]) -> Any:
    """The passes cannot crop, which a negative amount asks for."""
    crops = any(statically_known_true(amount < 0) for amount in amounts)
    return decomposition_table[op](x, amounts) if crops else NotImplemented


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
