"""Means in f32. The passes would round the sum and the count to 16 bits, where f16 overflows."""

from typing import Any

import torch
from torch import Tensor

from tilewright.frontends.torch.rules.registry import aten

AVERAGING = (
    aten._adaptive_avg_pool2d.default,
    aten._adaptive_avg_pool3d.default,
    aten.avg_pool2d.default,
    aten.avg_pool3d.default,
    aten.mean.default,
    aten.mean.dim,
    aten.native_group_norm.default,
    aten.native_layer_norm.default,
    aten.var_mean.correction,
)


def in_single_precision(op: Any, x: Tensor, *rest: Any, **keywords: Any) -> Any:
    if not _is_half(x) or keywords.get("dtype") is not None:
        return NotImplemented
    results = op(*(it.float() if _is_half(it) else it for it in (x, *rest)), **keywords)
    if isinstance(results, Tensor):
        return results.to(x.dtype)
    return tuple(result.to(x.dtype) for result in results)


def _is_half(value: object) -> bool:
    return isinstance(value, Tensor) and value.dtype in (torch.float16, torch.bfloat16)
