"""Walks the ops of a function. Every value is an array, so one op can take many points at once."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from iree.compiler import ir

from tilewright.verify.reference.failures import ProgramError, TooSlowError, UnsupportedError
from tilewright.verify.reference.reading import (
    Array,
    DType,
    constant,
    dtype_of,
    element_name,
    symbols,
)
from tilewright.verify.reference.rounding import Rounding
from tilewright.verify.reference.unknowns import NOT_SAMPLED, Unknowns, combined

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
# The ops whose handlers follow unknown elements themselves.
MOVING: set[str] = set()


@dataclass
class Work:
    """What the program does, as written."""

    # By element type. Products of extended i8 count as i8.
    operations: Counter[str] = field(default_factory=Counter)
    # By float type: the most terms in one sum.
    longest_sum: Counter[DType] = field(default_factory=Counter)
    # By combiner, for reductions in which most terms leave no trace: the most terms in one.
    masking: Counter[str] = field(default_factory=Counter)
    # Whether it rounds floats to whole numbers, so that the least error may become a whole step.
    quantizes: bool = False
    # The reference's own effort.
    steps: float = 0


@dataclass(frozen=True)
class Evaluation:
    results: list[Array]
    # Numbers as arrays, and text.
    printed: list[Array | str]
    work: Work
    # Tells which elements of these arrays, and of memref arguments, mean nothing.
    unknowns: Unknowns


@dataclass(frozen=True)
class Sample:
    """Large reductions are worked out for this share of the indices of one of their loops."""

    share: float = 1
    # Whether that is the last of the loops that are long enough, or the first.
    is_inner: bool = False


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
        element = element_name(self.operands[0].type)
        return Counter() if element == "index" else Counter({element: ARITHMETIC[self.name]})

    @functools.cached_property
    def deciding(self) -> list[int]:
        """The operands that say where or whether something happens, and so must be known."""
        if self.name in POINTWISE or self.name == STRUCTURED:
            return []
        kinds = ("index",) if self.name in MOVING else ("index", "i1")
        return [n for n, value in enumerate(self.operands) if str(value.type) in kinds]

    def number(self, attribute: str) -> int:
        return ir.IntegerAttr(self.op.attributes[attribute]).value

    def fault(self, message: str) -> ProgramError:
        return ProgramError(self.op, message)


def evaluates(
    *names: str, pointwise: bool = False, operations: int = 0, moves: bool = False
) -> Callable[[Function], Function]:
    def register(handler: Function) -> Function:
        HANDLERS.update(dict.fromkeys(names, handler))
        if pointwise or operations:
            POINTWISE.update(names)
        if operations:
            ARITHMETIC.update(dict.fromkeys(names, operations))
        if moves:
            MOVING.update(names)
        return handler

    return register


class Interpreter:
    def __init__(
        self, module: ir.Module, rounding: Rounding, sample: Sample, weights: Mapping[str, Array]
    ) -> None:
        self.weights = weights
        self.symbols = symbols(module)
        self.rounding = rounding
        self.sample = sample
        self.unknowns = Unknowns()
        self.values: dict[ir.Value, Array] = {}
        self.globals: dict[str, Array] = {}
        self.printed: list[Array | str] = []
        self.work = Work()
        self.calls: Counter[str] = Counter()
        self._endings: dict[ir.Block, list[list[ir.Value]]] = {}
        self._decoded: dict[ir.Block, list[Instruction]] = {}

    def call(self, function: ir.Operation, arguments: Sequence[Array]) -> list[Array]:
        callers_values, self.values = self.values, {}
        region = function.regions[0]
        if len(region.blocks) > 1 and _branches_with_tensors(region):
            results = self._follow_branches(region, arguments)
        else:
            block = _only_block(region)
            results = self._run_block(block, arguments, self._last_uses(block))
        self.values = callers_values
        return results

    def run(self, region: ir.Region, arguments: Sequence[Array | int]) -> list[Array]:
        """Runs a region and returns the operands of its terminator."""
        return self._run_block(_only_block(region), arguments)

    def _follow_branches(self, region: ir.Region, arguments: Sequence[Array]) -> list[Array]:
        block = region.blocks[0]
        for _ in self.repeat(itertools.count()):
            arguments, last = self._run_block(block, arguments), self._decode(block)[-1]
            if last.name == "func.return":
                break
            taken = 0
            if last.name != "cf.br":
                self.require_known(last, flag := arguments[0])
                taken, arguments = _successor(last, flag), arguments[1:]
            counts = [len(successor.arguments) for successor in last.op.successors]
            block = last.op.successors[taken]
            arguments = arguments[sum(counts[:taken]) :][: counts[taken]]
        return list(arguments)

    def _run_block(
        self,
        block: ir.Block,
        arguments: Sequence[Array | int],
        last_uses: Sequence[list[ir.Value]] = (),
    ) -> list[Array]:
        *instructions, terminator = self._decode(block)
        self.values.update(zip(block.arguments, map(np.asarray, arguments), strict=True))
        for number, instruction in enumerate(instructions):
            self.execute(instruction)
            if instruction.arithmetic:
                points = self.values[instruction.results[0]].size
                self.count(instruction.arithmetic, points)
            for value in last_uses[number] if last_uses else ():
                self.values.pop(value, None)
        return [self.values[operand] for operand in terminator.operands]

    def _last_uses(self, block: ir.Block) -> list[list[ir.Value]]:
        """For each op, the values that no later one needs. A model has too many to keep."""
        if block not in self._endings:
            last: dict[ir.Value, int] = {}
            instructions = self._decode(block)
            for number, instruction in enumerate(instructions):
                last.update(dict.fromkeys(_values_in(instruction.op), number))
            self._endings[block] = [[] for _ in instructions]
            for value, number in last.items():
                self._endings[block][number].append(value)
        return self._endings[block]

    def execute(self, instruction: Instruction) -> None:
        if instruction.name not in HANDLERS:
            raise UnsupportedError(f"it uses {instruction.name}")
        operands = [self.values[operand] for operand in instruction.operands]
        for position in instruction.deciding:
            self.require_known(instruction, operands[position])
        results = HANDLERS[instruction.name](self, instruction, *operands)
        self.work.steps += 1
        if not isinstance(results, list):
            results = [] if results is None else [results]
        arrays = [np.asarray(result) for result in results]
        if instruction.name in POINTWISE and arrays:
            self.charge(arrays[0].size)
            if instruction.name not in MOVING:
                arrays = self._spread(operands, arrays)
        self.values.update(zip(instruction.results, arrays, strict=True))

    def _spread(self, operands: list[Array], results: list[Array]) -> list[Array]:
        marks = self.unknowns.spread(operands)
        if marks is None:
            return results
        return [
            self.unknowns.marked(result.copy(), combined([marks, self.unknowns.of(result)]))
            for result in results
        ]

    def require_known(self, instruction: Instruction, value: Array) -> None:
        if (marks := self.unknowns.of(value)) is None:
            return
        if marks.max() == NOT_SAMPLED:
            raise UnsupportedError("its course depends on work too large to follow")
        cause = self.unknowns.causes[int(marks.max())]
        raise instruction.fault(f"{instruction.op.name} depends on {cause.what}")

    def undefined(self, instruction: Instruction, values: Array, where: Array, what: str) -> Array:
        """Marks the elements of a result for which its op has no meaning."""
        if not np.any(where):
            return values
        number = self.unknowns.number(instruction.op, what)
        return self.unknowns.marked(np.array(values), np.asarray(where) * np.uint8(number))

    def decode(self, region: ir.Region) -> list[Instruction]:
        return self._decode(_only_block(region))

    def _decode(self, block: ir.Block) -> list[Instruction]:
        if block not in self._decoded:
            ops = [op.operation for op in block.operations]
            self._decoded[block] = [
                Instruction(op, _kind(op), list(op.operands), list(op.results)) for op in ops
            ]
        return self._decoded[block]

    def count(self, arithmetic: Counter[str], points: int) -> None:
        for element, operations_per_point in arithmetic.items():
            self.work.operations[element] += operations_per_point * points

    def charge(self, elements: float) -> None:
        self.work.steps += elements / ELEMENTS_PER_STEP

    def repeat(self, items: Iterable[Item], trips: int = 0) -> Iterator[Item]:
        """Yields the items of a loop, but gives up as soon as `trips` of them look too slow."""
        work = self.work
        first_step, before = work.steps, work.operations.total()
        for done, item in enumerate(items, 1):
            yield item
            work.steps += 1
            whole = max(trips / done, 1)
            excess = (work.steps - first_step) * whole / MOST_STEPS
            if done != trips and excess > 1:
                raise TooSlowError(before + (work.operations.total() - before) * whole, excess)

    def grid(self, ranges: Sequence[range]) -> Iterator[tuple[int, ...]]:
        """The points of a loop nest, in order."""
        trips = math.prod(max(0, -((span.start - span.stop) // span.step)) for span in ranges)
        return self.repeat(points(ranges) if trips else (), trips)


def _only_block(region: ir.Region) -> ir.Block:
    if len(region.blocks) != 1:
        raise UnsupportedError("it branches between blocks")
    return region.blocks[0]


def _branches_with_tensors(region: ir.Region) -> bool:
    """Other branches are left to the plain loops, which are far faster at them."""
    types = (type_ for block in list(region.blocks)[1:] for type_ in block.arguments.types)
    return any(isinstance(type_, ir.RankedTensorType) for type_ in types)


def _successor(branch: Instruction, flag: Array) -> int:
    if branch.name == "cf.cond_br":
        return 0 if flag else 1
    if "case_values" not in branch.op.attributes:
        return 0
    cases = constant(branch.op.attributes["case_values"], {}).tolist()
    return cases.index(int(flag)) + 1 if int(flag) in cases else 0


def _values_in(op: ir.Operation) -> Iterator[ir.Value]:
    """The tensors that the op uses or makes, and all values that its regions make."""
    yield from (
        it for it in (*op.operands, *op.results) if isinstance(it.type, ir.RankedTensorType)
    )
    for block in (block for region in op.regions for block in region):
        yield from block.arguments
        for inner in block.operations:
            yield from inner.results
            yield from _values_in(inner.operation)


def _kind(op: ir.Operation) -> str:
    has_body = op.name.startswith("linalg.") and len(op.regions) > 0
    return STRUCTURED if has_body else op.name


def points(ranges: Sequence[range]) -> Iterator[tuple[int, ...]]:
    """As `itertools.product`, which would first list every range, however long."""
    if not ranges:
        yield ()
        return
    for first in ranges[0]:
        for rest in points(ranges[1:]):
            yield first, *rest
