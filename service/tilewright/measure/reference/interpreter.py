"""Walks the ops of a function. Every value is an array, so one op can take many points at once."""

import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from iree.compiler import ir

from tilewright.ir.edit import operations
from tilewright.ir.entry import functions_by_name
from tilewright.ir.structured import is_structured
from tilewright.ir.types import DTYPES, DYNAMIC, element_type
from tilewright.measure.reference.rounding import Array, DType, Rounding

# Effort is counted, not timed, so that a program always gets the same reference.
# A step is one scalar op, about 10 microseconds; a loop may take this many.
MOST_STEPS = 150_000
ELEMENTS_PER_STEP = 4096

# Takes the interpreter, the op and its operands. Returns None, the result or a list of results.
Handler = Callable[..., Any]
Function = TypeVar("Function", bound=Handler)
Item = TypeVar("Item")

# One handler serves every structured op, under this name.
STRUCTURED = "structured"
HANDLERS: dict[str, Handler] = {}
# The ops that can take all points of an iteration space at once.
POINTWISE: set[str] = set()
# The ops that count as the program's arithmetic, and as how many operations.
ARITHMETIC: dict[str, int] = {}


class UnsupportedError(Exception):
    """The reference cannot evaluate this program, for the reason given."""

    # A lower estimate of the program's arithmetic.
    operations: float = 0


class TooSlowError(UnsupportedError):
    def __init__(self, operations: float) -> None:
        super().__init__("its loops are too long")
        self.operations = operations


@dataclass
class Work:
    """What the program does, as written."""

    # By element type. Products of extended i8 count as i8.
    operations: Counter[str] = field(default_factory=Counter)
    # By float type: the most terms in one sum.
    longest_sum: Counter[DType] = field(default_factory=Counter)


@dataclass(frozen=True)
class Instruction:
    """An op, with what the bindings are slow to tell."""

    op: ir.Operation
    name: str
    operands: list[ir.Value]
    results: list[ir.Value]

    @functools.cached_property
    def dtype(self) -> DType:
        return dtype_of(self.results[0].type)

    @functools.cached_property
    def arithmetic(self) -> Counter[str]:
        """What one execution counts as. Computing an index is no arithmetic."""
        if self.name not in ARITHMETIC:
            return Counter()
        element = str(element_type(self.operands[0].type))
        return Counter() if element == "index" else Counter({element: ARITHMETIC[self.name]})

    def number(self, attribute: str) -> int:
        return ir.IntegerAttr(self.op.attributes[attribute]).value


def evaluates(
    *names: str, pointwise: bool = False, operations: int = 0
) -> Callable[[Function], Function]:
    def register(handler: Function) -> Function:
        HANDLERS.update(dict.fromkeys(names, handler))
        if pointwise or operations:
            POINTWISE.update(names)
        if operations:
            ARITHMETIC.update(dict.fromkeys(names, operations))
        return handler

    return register


def dtype_of(type_: ir.Type) -> DType:
    element = str(element_type(type_))
    if element not in DTYPES:
        raise UnsupportedError(f"it uses the type {element}")
    return DTYPES[element]


def filled_in(static: Iterable[int], dynamic: Iterator[Array]) -> list[int]:
    """Static numbers, with operands in their dynamic places."""
    return [int(next(dynamic)) if number == DYNAMIC else number for number in static]


class Interpreter:
    def __init__(self, module: ir.Module, rounding: Rounding) -> None:
        self.module = module
        self.functions = functions_by_name(module)
        self.rounding = rounding
        self.values: dict[ir.Value, Array] = {}
        self.globals: dict[str, Array] = {}
        self.printed: list[Array | str] = []
        self.work = Work()
        self.steps = 0.0
        self.calls = 0
        self._decoded: dict[ir.Block, list[Instruction]] = {}

    def call(self, function: ir.Operation, arguments: Sequence[Array]) -> list[Array]:
        callers_values, self.values = self.values, {}
        results = self.run(function.regions[0], arguments)
        self.values = callers_values
        return results

    def run(self, region: ir.Region, arguments: Sequence[Array | int]) -> list[Array]:
        """Runs a region and returns the operands of its terminator."""
        *instructions, terminator = self.decode(region)
        self.values.update(zip(region.blocks[0].arguments, map(np.asarray, arguments), strict=True))
        for instruction in instructions:
            self.execute(instruction)
            if instruction.arithmetic:
                points = self.values[instruction.results[0]].size
                self.count(instruction.arithmetic, points)
        return [self.values[operand] for operand in terminator.operands]

    def execute(self, instruction: Instruction) -> None:
        if instruction.name not in HANDLERS:
            raise UnsupportedError(f"it uses {instruction.name}")
        operands = (self.values[operand] for operand in instruction.operands)
        results = HANDLERS[instruction.name](self, instruction, *operands)
        self.steps += 1
        if not isinstance(results, list):
            results = [] if results is None else [results]
        for value, result in zip(instruction.results, results, strict=True):
            self.values[value] = np.asarray(result)
        if instruction.name in POINTWISE and results:
            self.charge(np.size(results[0]))

    def decode(self, region: ir.Region) -> list[Instruction]:
        if len(region.blocks) != 1:
            raise UnsupportedError("it branches between blocks")
        block = region.blocks[0]
        if block not in self._decoded:
            self._decoded[block] = [
                Instruction(op, _kind(op), list(op.operands), list(op.results))
                for op in operations(block)
            ]
        return self._decoded[block]

    def count(self, arithmetic: Counter[str], points: int) -> None:
        for element, operations_per_point in arithmetic.items():
            self.work.operations[element] += operations_per_point * points

    def charge(self, elements: float) -> None:
        self.steps += elements / ELEMENTS_PER_STEP

    def repeat(self, items: Iterable[Item], trips: int = 0) -> Iterator[Item]:
        """Yields the items of a loop, but gives up as soon as `trips` of them look too slow."""
        first_step, first_operation = self.steps, self.work.operations.total()
        for done, item in enumerate(items, 1):
            yield item
            self.steps += 1
            whole = max(trips / done, 1)
            if done != trips and (self.steps - first_step) * whole > MOST_STEPS:
                raise TooSlowError((self.work.operations.total() - first_operation) * whole)

    def grid(self, ranges: Sequence[range]) -> Iterator[tuple[int, ...]]:
        """The points of a loop nest, in order."""
        trips = math.prod(max(0, -((span.start - span.stop) // span.step)) for span in ranges)
        return self.repeat(_points(ranges) if trips else (), trips)


def _kind(op: ir.Operation) -> str:
    return STRUCTURED if is_structured(op) else op.name


def _points(ranges: Sequence[range]) -> Iterator[tuple[int, ...]]:
    """As `itertools.product`, which would first list every range, however long."""
    if not ranges:
        yield ()
        return
    for first in ranges[0]:
        for rest in _points(ranges[1:]):
            yield first, *rest
