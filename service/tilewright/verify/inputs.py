"""Seeded arguments for a function."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from iree.compiler import ir

from tilewright.errors import InputError, LimitError
from tilewright.ir.affine import Extent, Variable
from tilewright.ir.declared import Interface
from tilewright.ir.edit import body, symbol_name, uses_of, walk
from tilewright.ir.entry import callee_name, functions_by_name, has_body
from tilewright.ir.structured import structured
from tilewright.ir.types import dtype_of, element_type, is_float, shape_of
from tilewright.protocol import InputSpec
from tilewright.settings import passed_limit
from tilewright.verify.draws import Numbers, Outliers, Span, draw, with_outliers
from tilewright.verify.reference import Array
from tilewright.verify.reference.rounding import limits_of
from tilewright.verify.sizes import choose_sizes

SEED = 2021


@dataclass(frozen=True)
class Style:
    """How to draw the arguments that the request leaves open."""

    # One for each argument.
    spans: tuple[Span, ...]
    numbers: Numbers = "fractions"
    odd_sizes: bool = True
    # Integers that the program uses as indices stay below this.
    index_bound: int = 1
    # For sparse numbers: the share that is not zero.
    density: float = 1
    outliers: Outliers | None = None
    seed: int = 0


class Inputs:
    def __init__(
        self, module: ir.Module, function: ir.Operation, specs: Mapping[int, InputSpec]
    ) -> None:
        self._module = module  # Its values live only as long as it does.
        self.parameters: list[ir.Value] = list(body(function).arguments)
        _check_specs(function, self.parameters, specs)
        self._specs = [specs.get(n, InputSpec()) for n in range(len(self.parameters))]
        # Their carriers are integers, but they are drawn as the numbers that they are.
        self._small = {
            position: dtype
            for position, dtype in enumerate(Interface.of(function).parameters)
            if dtype is not None and dtype.isbuiltin != 1
        }
        given = dict(self._given_sizes())
        self._sizes = {odd: choose_sizes(module, function, given, odd=odd) for odd in (True, False)}
        uses = {value: _index_uses(module, value) for value in self.parameters}
        # For each argument that the program indexes with: the size that it seems to index, if any.
        self._indices = {
            value: min(filter(None, found), default=None) for value, found in uses.items() if found
        }
        self._extents = {
            size
            for op in (walk(module.operation) if self._indices else ())
            for value in op.operands
            if getattr(value.type, "has_rank", False)
            for size in shape_of(value.type)
        }
        # Those whose values are ours to choose.
        self.open_arguments = [
            position
            for position, (value, spec) in enumerate(zip(self.parameters, self._specs, strict=True))
            if not _has_values(spec)
            if value not in self._indices and value not in self._sizes[True]
        ]
        self.chose_sizes = any(isinstance(v, Extent) and v not in given for v in self._sizes[True])

    def ungiven(self) -> list[int]:
        return [position for position, spec in enumerate(self._specs) if not _has_values(spec)]

    def all_in(self, span: Span) -> tuple[Span, ...]:
        return (span,) * len(self.parameters)

    def styles(self, spans: tuple[Span, ...]) -> Iterator[Style]:
        """From the most telling to the least likely to make the program fault."""
        for odd in (True, False) if self._sizes[True] != self._sizes[False] else (True,):
            sizes = {size for size in (*self._extents, *self._sizes[odd].values(), 2, 1) if size}
            for bound in sorted(sizes, reverse=True) if self._indices else (1,):
                yield Style(spans, odd_sizes=odd, index_bound=bound)

    def make(self, style: Style) -> list[Array]:
        sizes = self._sizes[style.odd_sizes]
        shapes = [
            spec.shape or [sizes.get(Extent(v, d), n or 0) for d, n in enumerate(shape_of(v.type))]
            for v, spec in zip(self.parameters, self._specs, strict=True)
        ]
        largest = max(self.open_arguments, key=lambda n: math.prod(shapes[n]), default=None)
        arguments = []
        for position, (value, shape) in enumerate(zip(self.parameters, shapes, strict=True)):
            dtype, outliers = self._small.get(position, dtype_of(value.type)), style.outliers
            _check_bytes(position, math.prod(shape) * dtype.itemsize)
            random = np.random.default_rng([SEED, position, *[style.seed] * bool(style.seed)])
            if position not in self.open_arguments:
                numbers = self._fixed(random, position, shape, style)
            elif outliers and (position == largest or outliers.is_plain):
                numbers = with_outliers(shape, dtype, outliers, has_rare=position == largest)
            else:
                span = style.spans[position]
                numbers = draw(random, shape, dtype, span, style.numbers, style.density)
            if self._specs[position].array is None:
                numbers = np.asarray(numbers).astype(dtype, copy=False)
            arguments.append(numbers.view(dtype_of(value.type)))
        return arguments

    def _fixed(
        self, random: np.random.Generator, position: int, shape: list[int], style: Style
    ) -> Array:
        """An argument that the request describes, or that is a size or an index."""
        value, spec = self.parameters[position], self._specs[position]
        if spec.array is not None:
            return np.array(spec.array, dtype_of(value.type))
        if spec.value is not None:
            return np.full(shape, spec.value if is_float(value.type) else int(spec.value))
        if spec.range is not None:
            return _in_range(random, shape, *spec.range, is_float(value.type))
        if value in (sizes := self._sizes[style.odd_sizes]):
            return np.asarray(sizes[value])
        bound = min(style.index_bound, self._indices[value] or style.index_bound)
        lowest = 0 if shape else bound // 2  # A scalar may bound a loop.
        return np.asarray(random.integers(lowest, bound, shape))

    def _given_sizes(self) -> Iterator[tuple[Variable, int]]:
        for value, spec in zip(self.parameters, self._specs, strict=True):
            for dimension, size in enumerate(spec.shape or ()):
                yield Extent(value, dimension), size
            if spec.value is not None and isinstance(value.type, ir.IndexType):
                yield value, int(spec.value)
            if spec.array is not None and isinstance(value.type, ir.IndexType):
                yield value, int(spec.array)


def _has_values(spec: InputSpec) -> bool:
    return any(given is not None for given in (spec.value, spec.range, spec.array))


def _in_range(
    random: np.random.Generator, shape: list[int], low: float, high: float, is_float: bool
) -> Array:
    if is_float:  # Not `uniform`, for which the range's width could overflow.
        weight = random.random(shape)
        return np.asarray(low * (1 - weight) + high * weight)
    return np.asarray(random.integers(math.ceil(low), math.floor(high), shape, endpoint=True))


def _index_uses(module: ir.Module, parameter: ir.Value) -> list[int | None]:
    """None for each `index` that is computed from an argument, and each size that it indexes."""
    reached, pending = set(), [parameter]
    found: list[int | None] = []
    while pending:
        value = pending.pop()
        if value in reached or is_float(value.type) or str(element_type(value.type)) == "i1":
            continue
        reached.add(value)
        found += [None] * isinstance(element_type(value.type), ir.IndexType)
        for op, operand in uses_of(value):
            if op.name in ("tensor.extract", "memref.load") and operand > 0:
                found.append(shape_of(op.operands[0].type)[operand - 1])
            else:
                pending += _computed_from(module, op, operand)
    return found


def _computed_from(module: ir.Module, op: ir.Operation, operand: int) -> list[ir.Value]:
    if view := structured(op):
        return [view.arguments[operand]]
    if op.name == "linalg.yield" and op.parent and (view := structured(op.parent)):
        return [(list(view.op.results) or view.outputs)[operand]]
    if op.name == "func.call" and has_body(callee := functions_by_name(module)[callee_name(op)]):
        return [body(callee).arguments[operand]]
    return [] if op.name.endswith((".dim", ".rank", "_metadata")) else list(op.results)


def _check_bytes(position: int, byte_count: int) -> None:
    if limit := passed_limit("max_buffer_bytes", byte_count):
        message = f"argument {position} needs {byte_count} bytes, more than {limit}"
        raise LimitError.at("request", f"{message}\nuse a smaller shape, or raise the limit")


def _check_specs(
    function: ir.Operation, parameters: list[ir.Value], specs: Mapping[int, InputSpec]
) -> None:
    for position, spec in specs.items():
        if position >= len(parameters):
            count = f"@{symbol_name(function)} has {len(parameters)}, counted from 0"
            raise InputError.at("request", f"`inputs` names argument {position}, but {count}")
        type_ = parameters[position].type
        if fault := _shape_fault(spec, type_) or _value_fault(spec, type_):
            raise InputError.at("request", f"`inputs` of argument {position} ({type_}): {fault}")


def _shape_fault(spec: InputSpec, type_: ir.Type) -> str | None:
    static = shape_of(type_)
    if spec.shape is None:
        return None
    sizes = zip(static, spec.shape, strict=False)
    if len(spec.shape) != len(static) or any(size not in (None, given) for size, given in sizes):
        return f"the shape {spec.shape} does not fit the type\ngive every size, static ones as is"
    return None


def _value_fault(spec: InputSpec, type_: ir.Type) -> str | None:
    numbers = spec.range or (() if spec.value is None else (spec.value,))
    if not numbers:
        return None
    dtype = dtype_of(type_)
    if is_float(type_):
        highest = float(limits_of(dtype).max)
        lowest = -highest
    else:
        if math.ceil(numbers[0]) > math.floor(numbers[-1]):
            return "it takes whole numbers"
        # An integer type has no sign of its own, so 255 is an i8 too.
        bits = 1 if dtype == np.bool_ else 8 * dtype.itemsize
        lowest, highest = -(1 << bits - 1) if bits > 1 else 0, (1 << min(bits, 63)) - 1
    if numbers[0] < lowest or numbers[-1] > highest:
        return f"it holds numbers from {lowest:.6g} to {highest:.6g}"
    return None
