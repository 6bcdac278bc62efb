"""Ops on single elements."""

import math
import operator
from typing import Any, TypeAlias

import torch
from torch import Tensor

from tilewright.frontends.torch.rules.registry import aten, rule, rule_with_op

Operand: TypeAlias = Tensor | float
BITWISE = {
    aten.bitwise_or.Scalar: operator.or_,
    aten.bitwise_xor.Scalar: operator.xor,
    aten.__lshift__.Scalar: torch.bitwise_left_shift,
    aten.__lshift__.Tensor: torch.bitwise_left_shift,
    aten.__rshift__.Scalar: torch.bitwise_right_shift,
    aten.__rshift__.Tensor: torch.bitwise_right_shift,
    aten.bitwise_left_shift.Tensor_Scalar: torch.bitwise_left_shift,
    aten.bitwise_right_shift.Tensor_Scalar: torch.bitwise_right_shift,
}


def _alike(*operands: Operand, dtype: torch.dtype | None = None) -> list[Tensor]:
    """As tensors of one type, which by default is that of their sum."""
    dtype = dtype or torch.result_type(*operands)
    return [
        it.to(dtype) if isinstance(it, Tensor) else torch.full((), it, dtype=dtype)
        for it in operands
    ]


@rule_with_op(*BITWISE)
def _bitwise(op: Any, left: Tensor, right: Operand) -> Any:
    return BITWISE[op](*_alike(left, right))


@rule(aten.eq.Tensor)
def _equal(left: Tensor, right: Tensor) -> Any:
    """The passes take a tensor for equal to itself, which makes NaN finite."""
    return ~(left != right) if left.is_floating_point() else NotImplemented


@rule_with_op(*(getattr(aten, name).Scalar for name in ("eq", "ne", "lt", "le", "gt", "ge")))
def _compare(op: Any, x: Tensor, number: float) -> Any:
    """The passes fold a constant tensor at random if only one side is a float."""
    if x.is_floating_point() and isinstance(number, int | torch.SymInt):
        return op(x, torch.sym_float(number))
    if x.dtype == torch.bool:  # They would fold true as -1.
        return op(x.int(), number)
    dtype = torch.result_type(x, number)
    return NotImplemented if x.dtype == dtype else op(x.to(dtype), number)


@rule(aten.remainder.Scalar, aten.remainder.Scalar_Tensor)
def _remainder(left: Operand, right: Operand) -> Tensor:
    """With a number, the passes give a constant's remainder the sign of the dividend."""
    return torch.remainder(*_alike(left, right))


@rule(aten.masked_fill.Scalar)
def _fill_booleans(x: Tensor, mask: Tensor, value: float) -> Any:
    """The passes keep only the value's lowest bit."""
    if x.dtype != torch.bool:
        return NotImplemented
    return x | mask if value else x & ~mask


@rule(aten.fmod.Scalar, aten.fmod.Tensor)
def _fmod(left: Tensor, right: Operand) -> Tensor:
    """The passes subtract a rounded product, where their remainder is exact."""
    dividend, divisor = _alike(left, right)
    if not dividend.is_floating_point():
        return dividend - torch.div(dividend, divisor, rounding_mode="trunc") * divisor
    rest = dividend.abs() % divisor.abs()
    # The reciprocal shows the sign of a zero too.
    return torch.where(dividend.reciprocal() < 0, -rest, rest)


@rule(aten.div.Tensor_mode, aten.div.Scalar_mode)
def _divide(left: Tensor, right: Operand, *, rounding_mode: str | None) -> Any:
    return _floor_divide(left, right) if rounding_mode == "floor" else NotImplemented


@rule(aten.floor_divide.default, aten.floor_divide.Scalar)
def _floor_divide(left: Tensor, right: Operand) -> Any:
    """A quotient may round up to a whole number: `1 // 0.1` is 9."""
    dtype = torch.result_type(left, right)
    if not dtype.is_floating_point:
        return NotImplemented
    dividend, divisor = _alike(left, right, dtype=torch.promote_types(dtype, torch.float32))
    rest = torch.fmod(dividend, divisor)
    towards_zero = ((dividend - rest) / divisor).round()
    is_too_high = (rest != 0) & ((rest < 0) ^ (divisor < 0))
    floor = torch.where(is_too_high, towards_zero - 1, towards_zero)
    return torch.where(divisor == 0, dividend / divisor, floor).to(dtype)


@rule(aten.pow.Scalar)
def _power_of_two(base: float, exponent: Tensor) -> Any:
    """The passes have no integer power of a tensor's exponents."""
    if type(base) is not int or base != 2 or torch.result_type(base, exponent).is_floating_point:
        return NotImplemented
    power = exponent.long()
    fits = (power >= 0) & (power < 64)
    shifted = torch.ones_like(power) << power.clamp(0, 63)
    return (shifted * fits).to(torch.result_type(base, exponent))


@rule(aten.pow.Tensor_Scalar)
def _power(base: Tensor, exponent: float) -> Any:
    """By squaring, since the passes have no power of integers. A root is NaN at -inf too."""
    takes_roots = base.dtype in (torch.bfloat16, torch.float32, torch.float64)
    if takes_roots and isinstance(exponent, float) and abs(exponent) == 0.5:
        return base.sqrt() if exponent > 0 else base.rsqrt()
    if type(exponent) is not int or base.is_floating_point() or base.is_complex():
        return NotImplemented
    power = torch.ones_like(base, dtype=torch.result_type(base, exponent))
    for bit in f"{exponent:b}":
        power = power * power * base if bit == "1" else power * power
    return power


@rule(aten.logaddexp.default)
def _log_of_sum(left: Tensor, right: Tensor) -> Tensor:
    """The passes' exponentials overflow."""
    distance = torch.where(left == right, 0, (left - right).abs())
    return torch.maximum(left, right) + torch.log1p(torch.exp(-distance))


@rule(aten.hypot.default)
def _hypotenuse(left: Tensor, right: Tensor) -> Tensor:
    long, short = torch.maximum(left.abs(), right.abs()), torch.minimum(left.abs(), right.abs())
    ratio = torch.where(long == 0, 0, short / long)
    return torch.where(left.isinf() | right.isinf(), math.inf, long * torch.sqrt(1 + ratio * ratio))


@rule(aten.threshold.default)
def _threshold(x: Tensor, threshold: float, value: float) -> Tensor:
    """The passes replace NaN too."""
    return x.masked_fill(x <= threshold, value)


@rule_with_op(aten.mul.Tensor, aten.div.Tensor)
def _scale(op: Any, x: Tensor, factor: Operand) -> Any:
    """The passes round a number to the tensor's type, and f16 has a small range."""
    if not isinstance(factor, int | float) or x.dtype != torch.float16:
        return NotImplemented
    limits = torch.finfo(x.dtype)
    return (
        NotImplemented if limits.tiny <= abs(factor) <= limits.max else op(x.float(), factor).half()
    )
