"""Products of matrices."""

from typing import Any

import torch
from torch import Tensor

from tilewright.frontends.torch.rules.registry import aten, rule


@rule(aten.addmm.default, aten.baddbmm.default)
def _added_product(
    _term: Tensor, left: Tensor, right: Tensor, *, beta: float = 1, alpha: float = 1
) -> Any:
    """A term with a factor of 0 is not read. It often comes from `empty`, and may hold NaN."""
    return (left @ right) * alpha if beta == 0 else NotImplemented


@rule(aten.bilinear.default)
def _bilinear(left: Tensor, right: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    result = (torch.einsum("...i,oij->...oj", left, weight) * right.unsqueeze(-2)).sum(-1)
    return result if bias is None else result + bias
