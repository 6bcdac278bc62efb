"""Chooses the dynamic sizes of a function's arguments so that they agree with each other."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from iree.compiler import ir

from tilewright.ir.affine import Affine, Extent, Variable
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.bufferization.pads import amounts_of
from tilewright.ir.build import COMPARISONS
from tilewright.ir.edit import body, integers, made_by, predicate_of, symbol_name, walk
from tilewright.ir.entry import callee_name, functions_by_name, has_body
from tilewright.ir.structured import Structured, structured
from tilewright.ir.types import DYNAMIC, layout_of, shape_of
from tilewright.ir.views import groups_of, mixed

# Primes, so that tiles leave remainders and a mix-up of two sizes shows. By the arguments' rank.
ODD_SIZES = {2: (67, 43, 83, 37, 59), 3: (19, 37, 23, 29), 4: (11, 17, 13, 19), 5: (5, 7, 11)}
# For programs that split a size or want two to be equal without saying so.
ROUND_SIZES = {2: (96,), 3: (48,), 4: (16,), 5: (8,)}
WINDOW_SIZE = 3
TILE_SIZE = 4
# The operand whose shape an op's result has.
SHAPED_LIKE = {"linalg.softmax": 1, "tensor.insert": 1, "tensor.insert_slice": 1}

Equation = tuple[Affine, Affine]


def choose_sizes(
    module: ir.Module, function: ir.Operation, given: Mapping[Variable, int], *, odd: bool
) -> dict[Variable, int]:
    """Values for the arguments' dynamic extents, and for scalar arguments that serve as sizes."""
    arguments: list[ir.Value] = list(body(function).arguments)
    extents = [
        Extent(argument, dimension)
        for argument in arguments
        for dimension, size in enumerate(shape_of(argument.type))
        if size is None
    ]
    if not extents and not any(isinstance(argument.type, ir.IndexType) for argument in arguments):
        return {}
    system = _System(module)
    for variable, value in given.items():
        system.equate(Affine.of(variable), Affine.of(value))
    system.add_function(function)
    scalars = [argument for argument in arguments if argument in system.mentioned]
    wanted: list[Variable] = [*extents, *scalars]
    for window in system.windows:
        system.equate(window, Affine.of(WINDOW_SIZE))
    rank = min(max(2, *(len(shape_of(argument.type)) for argument in arguments)), 5)
    defaults = itertools.cycle((ODD_SIZES if odd else ROUND_SIZES)[rank])
    room = min((n for argument in arguments for n in _room(argument.type)), default=1 << 20)
    for variable in wanted:
        while free := next(system.resolve(Affine.of(variable)).variables(), None):
            system.equate(Affine.of(free), Affine.of(min(next(defaults), room)))
    return {variable: max(system.resolve(Affine.of(variable)).offset, 0) for variable in wanted}


def _room(type_: ir.Type) -> Iterator[int]:
    """How long a dynamic dimension can be before static strides make rows overlap."""
    if isinstance(type_, ir.MemRefType):
        strides, _ = layout_of(type_)
        for size, stride in zip(shape_of(type_), strides, strict=True):
            if size is None and stride:
                yield from (outer // stride for outer in strides if outer and outer > stride > 0)


class _System:
    """Solves equations as they come. One that cannot hold is left for the kernel to report."""

    def __init__(self, module: ir.Module) -> None:
        self.mentioned: set[Variable] = set()
        # The sizes of sliding windows, which should be small.
        self.windows: list[Affine] = []
        self._unvisited = functions_by_name(module)
        self._bounds = Bounds()
        self._solved: dict[Variable, Affine] = {}
        self._reshaping = {
            "pad": self._padding,
            **dict.fromkeys(("expand_shape", "collapse_shape"), self._reshape),
            **dict.fromkeys(("pack", "unpack"), self._packing),
        }

    def resolve(self, expression: Affine) -> Affine:
        return expression.substitute(self._value_of)

    def _value_of(self, variable: Variable) -> Affine:
        if variable not in self._solved:
            return Affine.of(variable)
        self._solved[variable] = self.resolve(self._solved[variable])
        return self._solved[variable]

    def equate(self, left: Affine, right: Affine) -> None:
        zero = self.resolve(left - right)
        variables = list(zero.variables())
        self.mentioned.update((left - right).variables(), variables)
        for variable in variables:
            factor = zero.factor(variable)
            rest = zero - Affine.of(variable) * factor
            if variables.count(variable) > 1 or factor == 0:
                continue
            if abs(factor) == 1 or rest.constant is not None:
                self._solved[variable] = rest * (-1 if factor > 0 else 1) // abs(factor)
                return

    def add_function(self, function: ir.Operation) -> None:
        self._unvisited.pop(symbol_name(function), None)
        for op in walk(function):
            for left, right in self._equations(op):
                self.equate(left, right)

    def _equations(self, op: ir.Operation) -> Iterator[Equation]:
        operands, results = list(op.operands), list(op.results)
        if view := structured(op):
            yield from self._structured(view)
        elif op.name == "func.call":
            callee = self._unvisited.get(callee_name(op))
            if callee and has_body(callee):
                for parameter, operand in zip(body(callee).arguments, operands, strict=True):
                    # To be passed on does not make it a size: it may be a position.
                    if isinstance(parameter.type, ir.IndexType):
                        self._solved[parameter] = self._bounds.of(operand)
                    yield from zip(self._shape(parameter), self._shape(operand), strict=False)
                self.add_function(callee)
        elif op.name == "scf.for":
            yield from self._alike([*list(body(op).arguments)[1:], *results], operands[3:] * 2)
        elif relate := self._reshaping.get(op.name.partition(".")[2]):
            yield from relate(op)
        elif op.name == "cf.assert":
            test = made_by(operands[0], "arith.cmpi")
            if test and COMPARISONS[predicate_of(test)] == "eq":
                yield self._bounds.of(test.operands[0]), self._bounds.of(test.operands[1])
        if op.name in ("linalg.softmax", "memref.copy"):
            yield from self._alike(operands[:1], operands[1:])
        if results and (op.name in SHAPED_LIKE or op.name.endswith(".cast")):
            yield from self._alike(results, [operands[SHAPED_LIKE.get(op.name, 0)]])

    def _structured(self, view: Structured) -> Iterator[Equation]:
        sizes = view.sizes(self._bounds)
        for operand, results in zip(view.operands, view.maps, strict=True):
            for extent, result in zip(self._shape(operand), results, strict=True):
                if result.constant is None and min(result.terms.values()) > 0:
                    yield extent, result.at([size - 1 for size in sizes]) + 1
                if len(result.loops) > 1:
                    self.windows += [sizes[n] for n in view.reduction_loops if n in result.loops]
        yield from self._alike(list(view.op.results), view.outputs)

    def _padding(self, op: ir.Operation) -> Iterator[Equation]:
        source, ends = op.operands[0], zip(*amounts_of(op), strict=True)
        for size, padded, pads in zip(*map(self._shape, (source, op.result)), ends, strict=True):
            yield padded, sum(map(self._bounds.of, pads), size)

    def _packing(self, op: ir.Operation) -> Iterator[Equation]:
        """A dynamic tile gets a small size, since its product with a count is not affine."""
        plain, packed = map(
            self._shape, list(op.operands)[:2][:: 1 if op.name == "linalg.pack" else -1]
        )
        dynamic = [value for value in op.operands if isinstance(value.type, ir.IndexType)]
        dynamic = dynamic[len(dynamic) - integers(op, "static_inner_tiles").count(DYNAMIC) :]
        tiles = dict.fromkeys(range(len(plain)), 1)
        inner = zip(
            integers(op, "inner_dims_pos"), mixed(op, "static_inner_tiles", dynamic), strict=True
        )
        for (dimension, tile), extent in zip(inner, packed[len(plain) :], strict=True):
            yield extent, self._bounds.of(tile)
            yield extent, Affine.of(TILE_SIZE)
            tiles[dimension] = max(self.resolve(extent).constant or 1, 1)
        order = integers(op, "outer_dims_perm") if "outer_dims_perm" in op.attributes else []
        for dimension, count in zip(order or tiles, packed, strict=False):
            tile, size = tiles[dimension], self.resolve(plain[dimension])
            if size.constant is not None:
                yield count, Affine.of(-(-size.offset // tile))
            else:
                is_ragged = op.name == "linalg.unpack" or len(op.operands) - len(dynamic) > 2
                yield size, count * tile - (tile // 2 if is_ragged else 0)
        yield from self._alike(list(op.results), [op.operands[1]])

    def _reshape(self, op: ir.Operation) -> Iterator[Equation]:
        shapes = self._shape(op.operands[0]), self._shape(op.result)
        whole, parts = shapes if op.name.endswith("expand_shape") else shapes[::-1]
        for size, group in zip(whole, groups_of(op), strict=True):
            factors = [parts[dimension] for dimension in group]
            product, *others = sorted(factors, key=lambda factor: factor.constant is not None)
            if all(other.constant is not None for other in others):
                for other in others:
                    product *= other.offset
                yield size, product

    def _alike(self, values: Sequence[ir.Value], others: Sequence[ir.Value]) -> Iterator[Equation]:
        for value, other in zip(values, others, strict=False):
            if isinstance(value.type, ir.IndexType):
                yield self._bounds.of(value), self._bounds.of(other)
            yield from zip(self._shape(value), self._shape(other), strict=False)

    def _shape(self, value: ir.Value) -> list[Affine]:
        rank = len(shape_of(value.type)) if getattr(value.type, "has_rank", False) else 0
        return [self._bounds.size(value, dimension) for dimension in range(rank)]
