"""Writes one LLVM function for a program. Calls are written out in place."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.native import numbers
from tilewright.verify.reference.native.host import Host, Service, array_at
from tilewright.verify.reference.native.numbers import I32, I64, POINTER, Value
from tilewright.verify.reference.reading import DTYPES, Array, dtype_of, element_name, symbols

FAULT, OUT_OF_FUEL = 1, 2
MOST_OPS = 20_000
MOST_STACK_BYTES = 4 << 20
COUNTED = [element for element in DTYPES if element != "index"]

# Takes the writer, the op and its operands. Returns None, the result or a list of results.
Handler = Callable[..., Any]
HANDLERS: dict[str, Handler] = {}


def writes(*names: str) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(names, handler))
        return handler

    return register


@dataclass(frozen=True)
class Grid:
    """A memref, a tensor or a vector. Strides count bytes."""

    element: str
    address: Value
    sizes: Sequence[Value]
    strides: Sequence[Value]
    # What its offset counts from, and the lowest and the highest address that it may touch.
    # None for a vector, whose indices are known to fit.
    buffer: tuple[Value, Value, Value] | None = None

    @property
    def shape(self) -> list[int]:
        """Of a vector."""
        return [size.constant for size in self.sizes]

    @property
    def words(self) -> list[Value]:
        return [self.address, *self.sizes, *self.strides, *(self.buffer or ())]

    def with_words(self, words: Sequence[Value]) -> "Grid":
        rank = len(self.sizes)
        address, *rest = words
        return Grid(
            self.element, address, rest[:rank], rest[rank : 2 * rank], (*rest[2 * rank :],) or None
        )


class Writer:
    def __init__(self, module: ir.Module, weights: Mapping[str, Array]) -> None:
        self.symbols = symbols(module)
        self.weights = weights
        self.values: dict[ir.Value, Any] = {}
        self.services: list[tuple[Service, int]] = []
        self.has_garbage = False
        # The indices of the structured op that is being written, and the mask of a vector op.
        self.point: list[Value] = []
        self.mask: Grid | None = None
        self.module = ll.Module(context=ll.Context())
        self._callback_type = ll.FunctionType(I64, [I64, POINTER])
        parameters = [I64, I64, self._callback_type.as_pointer(), I64, I64, I64]
        function = ll.Function(self.module, ll.FunctionType(I32, parameters), "run")
        self._arguments, self._counts, self._callback, self._garbage, self.seed, self._fuel = (
            function.args
        )
        self._start = ll.IRBuilder(function.append_basic_block())
        self.builder = ll.IRBuilder(function.append_basic_block())
        self._start.position_before(self._start.branch(self.builder.block))
        self._counters = {name: self.variable(I64(0)) for name in ("trips", *COUNTED)}
        self._exit = function.append_basic_block()
        self._status = self.variable(I32(0))
        self._tables: list[Array] = []
        self._op_count = self._stack_bytes = 0

    def write_entry(self, function: ir.Operation) -> None:
        position, arguments = 0, []
        for value in function.regions[0].blocks[0].arguments:
            rank = value.type.rank if isinstance(value.type, ir.ShapedType) else 0
            places = (
                self.add(self._arguments, I64(8 * (position + n))) for n in range(1 + 2 * rank)
            )
            address, *layout = (numbers.load(self.builder, place, "i64") for place in places)
            grid = self.bounded(
                Grid(_element(value.type), address, layout[:rank], layout[rank:]), value.type
            )
            arguments.append(grid if isinstance(value.type, ir.ShapedType) else self.get(grid, []))
            position += 1 + 2 * rank
        type_ = ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)
        for result, kind in zip(
            self.region(function.regions[0], arguments), type_.results, strict=True
        ):
            self.hand_over(result, kind, lambda host, array: host.results.append(array))
        self.builder.branch(self._exit)
        self.builder.position_at_end(self._exit)
        for number, counter in enumerate(self._counters.values()):
            numbers.store(
                self.builder,
                self.add(self._counts, I64(8 * number)),
                self.builder.load(counter),
                "i64",
            )
        self.builder.ret(self.builder.load(self._status))

    def region(self, region: ir.Region, arguments: Sequence[Any]) -> list[Any]:
        """Returns the operands of its terminator."""
        if len(region.blocks) > 1:
            return list(HANDLERS["blocks"](self, region, arguments))
        return self.block(region.blocks[0], arguments)

    def block(self, block: ir.Block, arguments: Sequence[Any]) -> list[Any]:
        self.values.update(zip(block.arguments, arguments, strict=True))
        *ops, last = (op.operation for op in block.operations)
        for op in ops:
            self._op_count += 1
            name = "structured" if op.name.startswith("linalg.") and len(op.regions) else op.name
            if name not in HANDLERS or self._op_count > MOST_OPS:
                raise UnsupportedError(
                    f"it uses {op.name}" if name not in HANDLERS else "it is too long"
                )
            results = HANDLERS[name](self, op, *(self.values[value] for value in op.operands))
            listed = results if isinstance(results, list) else [results] * len(op.results)
            self.values.update(zip(op.results, listed, strict=True))
        return [self.values[value] for value in last.operands]

    def add(self, *terms: Value) -> Value:
        return functools.reduce(self.builder.add, terms)

    def variable(self, initial: Value) -> Value:
        slot = self._start.alloca(initial.type)
        self.builder.store(initial, slot)
        return slot

    def variable_from_start(self, initial: Value) -> Value:
        """It keeps its value when the code that makes it runs again."""
        self._start.store(initial, slot := self._start.alloca(initial.type))
        return slot

    def count(self, counter: str, amount: Value) -> None:
        if slot := self._counters.get(counter):
            self.builder.store(self.add(self.builder.load(slot), amount), slot)

    def require(self, holds: Value, status: int = FAULT) -> None:
        with self.builder.if_then(self.builder.not_(holds), likely=False):
            self.builder.store(I32(status), self._status)
            self.builder.branch(self._exit)

    def burn_fuel(self) -> None:
        self.count("trips", I64(1))
        spent = self.builder.load(self._counters["trips"])
        self.require(self.builder.icmp_signed("<", spent, self._fuel), OUT_OF_FUEL)

    def garbage(self, type_: Any) -> Value:
        """For a result that the program leaves undefined."""
        self.has_garbage = True
        return numbers.resized(self.builder, self._garbage, type_)

    @contextlib.contextmanager
    def loop(
        self, start: Value, stop: Value, step: Value, *, signed: bool = True
    ) -> Iterator[Value]:
        builder, counter = self.builder, self.variable(start)
        head, inside, end = (builder.append_basic_block() for _ in range(3))
        builder.branch(head)
        builder.position_at_end(head)
        index = builder.load(counter)
        compare = builder.icmp_signed if signed else builder.icmp_unsigned
        builder.cbranch(compare("<", index, stop), inside, end)
        builder.position_at_end(inside)
        yield index
        builder.store(builder.add(index, step), counter)
        builder.cbranch(builder.icmp_unsigned(">", builder.sub(stop, index), step), head, end)
        builder.position_at_end(end)

    @contextlib.contextmanager
    def points(self, sizes: Sequence[Value]) -> Iterator[list[Value]]:
        self.count("trips", self.product(sizes))
        if (
            not all(isinstance(size, ll.Constant) for size in sizes)
            or math.prod(it.constant for it in sizes) > MOST_OPS
        ):
            self.burn_fuel()
        with contextlib.ExitStack() as loops:
            yield [loops.enter_context(self.loop(I64(0), size, I64(1))) for size in sizes]

    def product(self, factors: Sequence[Value]) -> Value:
        return functools.reduce(self.builder.mul, factors, I64(1))

    def place(self, grid: Grid, indices: Sequence[Value]) -> Value:
        pairs = zip(indices, grid.strides, strict=True)
        return self.add(grid.address, *(self.builder.mul(index, stride) for index, stride in pairs))

    def get(self, grid: Grid, indices: Sequence[Value]) -> Value:
        return numbers.load(self.builder, self._checked_place(grid, indices), grid.element)

    def put(self, grid: Grid, indices: Sequence[Value], value: Value) -> None:
        numbers.store(self.builder, self._checked_place(grid, indices), value, grid.element)

    def _checked_place(self, grid: Grid, indices: Sequence[Value]) -> Value:
        address, builder = self.place(grid, indices), self.builder
        if grid.buffer:
            _, lowest, highest = grid.buffer
            self.require(
                builder.and_(
                    builder.icmp_signed(">=", address, lowest),
                    builder.icmp_signed("<=", address, highest),
                )
            )
        return address

    def fill(self, grid: Grid, value_at: Callable[[list[Value]], Value]) -> Grid:
        with self.points(grid.sizes) as point:
            self.put(grid, point, value_at(point))
        return grid

    def copy(self, source: Grid, target: Grid) -> Grid:
        return self.fill(target, functools.partial(self.get, source))

    def duplicate(self, vector: Grid) -> Grid:
        return self.copy(vector, self.vector(vector.element, vector.shape))

    def dense(self, element: str, address: Value, sizes: Sequence[Value]) -> Grid:
        width = I64(DTYPES[element].itemsize)
        strides = [self.product([width, *sizes[n + 1 :]]) for n in range(len(sizes))]
        return Grid(element, address, sizes, strides)

    def bounded(self, grid: Grid, type_: ir.Type | None = None) -> Grid:
        """As the whole of a buffer. A memref's type may say how far into it the grid starts."""
        builder, lowest, highest = self.builder, grid.address, grid.address
        for size, stride in zip(grid.sizes, grid.strides, strict=True):
            reach = builder.mul(builder.sub(size, I64(1)), stride)
            is_down = builder.icmp_signed("<", stride, I64(0))
            lowest = self.add(lowest, builder.select(is_down, reach, I64(0)))
            highest = self.add(highest, builder.select(is_down, I64(0), reach))
        offset = type_.get_strides_and_offset()[1] if isinstance(type_, ir.MemRefType) else 0
        shift = max(offset, 0) * DTYPES[grid.element].itemsize
        return replace(grid, buffer=(builder.sub(grid.address, I64(shift)), lowest, highest))

    def vector(self, element: str, shape: Sequence[int]) -> Grid:
        """New memory on the stack, for the result of one op."""
        byte_count = math.prod(shape) * DTYPES[element].itemsize
        self._stack_bytes += byte_count
        if self._stack_bytes > MOST_STACK_BYTES:
            raise UnsupportedError("its vectors are too large")
        address = self.builder.ptrtoint(self._start.alloca(I64, byte_count // 8 + 1), I64)
        return self.dense(element, address, [I64(size) for size in shape])

    def vector_like(self, type_: ir.Type) -> Grid:
        return self.vector(_element(type_), ir.ShapedType(type_).shape)

    def table(self, array: Array, element: str) -> Grid:
        self._tables.append(kept := np.ascontiguousarray(array))
        return self.dense(element, I64(kept.ctypes.data), list(map(I64, array.shape)))

    def ask(self, service: Service, *words: Value) -> Value:
        self.services.append((service, len(words)))
        passed = self.vector("i64", [len(words)])
        for number, word in enumerate(words):
            self.put(passed, [I64(number)], word)
        pointer = self.builder.inttoptr(passed.address, POINTER)
        answer = self.builder.call(self._callback, [I64(len(self.services) - 1), pointer])
        self.require(self.builder.icmp_signed("!=", answer, I64(-1)))
        return answer

    def hand_over(self, value: Any, type_: ir.Type, take: Callable[[Host, Array], None]) -> None:
        """Python gets a copy of a scalar or a grid."""
        grid, dtype = value, dtype_of(type_)
        if not isinstance(value, Grid):
            self.put(grid := self.vector(_element(type_), []), [], value)
        elif grid.buffer:  # Python must find all of it in its buffer.
            with self.points(grid.sizes) as point:
                self.get(grid, point)
        self.ask(
            lambda host, words: take(host, array_at(words, dtype)),
            grid.address,
            *grid.sizes,
            *grid.strides,
        )


def _element(type_: ir.Type) -> str:
    dtype_of(type_)
    return element_name(type_)
