"""Loops, branches, calls, printing and structured ops."""

import contextlib
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from iree.compiler import ir
from iree.compiler.dialects import linalg

from tilewright.verify.reference.affine import constraints_of
from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.native import numbers
from tilewright.verify.reference.native.host import Host
from tilewright.verify.reference.native.indexing import apply_map, extreme, filled_in, loops_alone
from tilewright.verify.reference.native.memory import ATOMIC_KINDS
from tilewright.verify.reference.native.numbers import F64, I64, Value
from tilewright.verify.reference.native.scalars import accumulate, combine, floor_divide
from tilewright.verify.reference.native.writer import Grid, Writer, writes
from tilewright.verify.reference.reading import element_name, integers

# A start, a stop and a step.
Bounds = Sequence[Value]


class Carried:
    """Values that pass from one block to another."""

    def __init__(self, writer: Writer, types: Sequence[ir.Type]) -> None:
        self._writer = writer
        self._slots = [self._slot(type_) for type_ in types]

    def _slot(self, type_: ir.Type) -> Any:
        writer = self._writer
        if isinstance(type_, ir.VectorType):
            return writer.vector_like(type_)
        if not isinstance(type_, ir.ShapedType):
            return writer.variable_from_start(numbers.register_type(str(type_))(0))
        if not type_.has_rank:
            raise UnsupportedError("it passes on an unranked buffer")
        words = [writer.variable_from_start(I64(0)) for _ in range(4 + 2 * type_.rank)]
        return Grid(element_name(type_), None, [None] * type_.rank, []).with_words(words)

    def set(self, values: Sequence[Any]) -> None:
        for slot, value in zip(self._slots, values, strict=True):
            if not isinstance(slot, Grid):
                self._writer.builder.store(value, slot)
            elif slot.buffer:
                for target, word in zip(slot.words, value.words, strict=True):
                    self._writer.builder.store(word, target)
            else:
                self._writer.copy(value, slot)

    def get(self) -> list[Any]:
        return [self._get(slot) for slot in self._slots]

    def _get(self, slot: Any) -> Any:
        writer = self._writer
        if not isinstance(slot, Grid):
            return writer.builder.load(slot)
        if slot.buffer:
            return slot.with_words(list(map(writer.builder.load, slot.words)))
        return writer.duplicate(slot)


def _loops(
    writer: Writer,
    op: ir.Operation,
    bounds: Sequence[Bounds],
    initial: Sequence[Any],
    trip: Callable[[list[Value], list[Any]], list[Any]],
) -> list[Any]:
    carried = Carried(writer, list(op.results.types))
    carried.set(initial)
    with contextlib.ExitStack() as loops:
        signed, point = "unsignedCmp" not in op.attributes, []
        for start, stop, step in bounds:
            writer.require(writer.builder.icmp_signed(">", step, step.type(0)))
            point.append(loops.enter_context(writer.loop(start, stop, step, signed=signed)))
        writer.burn_fuel()
        carried.set(trip(point, carried.get()))
    return carried.get()


@writes("scf.for", "affine.for")
def _for(writer: Writer, op: ir.Operation, *operands: Any) -> list[Any]:
    bounds, initial = operands[:3], operands[3:]
    if op.name == "affine.for":
        lower, upper, _ = integers(op, "operandSegmentSizes")
        start = extreme(writer, "max", apply_map(writer, op.attributes["lowerBoundMap"], operands))
        stop = extreme(
            writer, "min", apply_map(writer, op.attributes["upperBoundMap"], operands[lower:])
        )
        bounds = (start, stop, I64(ir.IntegerAttr(op.attributes["step"]).value))
        initial = operands[lower + upper :]
    return _loops(
        writer, op, [bounds], initial, lambda at, old: writer.region(op.regions[0], at + old)
    )


@writes("scf.parallel", "scf.forall")
def _parallel(writer: Writer, op: ir.Operation, *operands: Any) -> list[Any]:
    remaining, block = iter(operands), op.regions[0].blocks[0]
    if op.name == "scf.parallel":
        lists = [list(itertools.islice(remaining, len(block.arguments))) for _ in range(3)]
    elif op.results:
        raise UnsupportedError("it shares tensors among the trips of a loop")
    else:
        lists = [
            filled_in(integers(op, f"static{it}"), remaining)
            for it in ("LowerBound", "UpperBound", "Step")
        ]
    combiners = list(block.operations[len(block.operations) - 1].regions)

    def trip(point: list[Value], totals: list[Any]) -> list[Any]:
        terms = zip(combiners, totals, writer.block(block, point), strict=False)
        return [writer.region(combiner, pair)[0] for combiner, *pair in terms]

    return _loops(writer, op, list(zip(*lists, strict=True)), list(remaining), trip)


@writes("affine.parallel")
def _affine_parallel(writer: Writer, op: ir.Operation, *operands: Value) -> list[Any]:
    count, ends = ir.AffineMapAttr(op.attributes["lowerBoundsMap"]).value.n_inputs, []
    for end, kind, used in (("lower", "max", operands[:count]), ("upper", "min", operands[count:])):
        results = iter(apply_map(writer, op.attributes[f"{end}BoundsMap"], used))
        groups = integers(op, f"{end}BoundsGroups")
        ends.append(
            [extreme(writer, kind, list(itertools.islice(results, size))) for size in groups]
        )
    kinds = [ATOMIC_KINDS[number] for number in integers(op, "reductions")]
    elements = [str(type_) for type_ in op.results.types]

    def trip(point: list[Value], totals: list[Any]) -> list[Any]:
        terms = writer.region(op.regions[0], point)
        steps = zip(kinds, elements, totals, terms, strict=True)
        return [accumulate(writer, *step) for step in steps]

    bounds = list(zip(ends[0], ends[1], map(I64, integers(op, "steps")), strict=True))
    return _loops(writer, op, bounds, list(map(_identity, kinds, elements)), trip)


def _identity(kind: str, element: str) -> Value:
    type_ = numbers.register_type(element)
    if numbers.is_float(element):
        return F64(
            {"addf": 0, "mulf": 1, "maximumf": -np.inf, "minimumf": np.inf}.get(kind, np.nan)
        )
    sign = 1 << (type_.width - 1)
    return type_(
        {"muli": 1, "andi": -1, "minui": -1, "maxsi": -sign, "minsi": sign - 1}.get(kind, 0)
    )


@writes("scf.while")
def _while(writer: Writer, op: ir.Operation, *initial: Any) -> list[Any]:
    builder, carried = writer.builder, Carried(writer, [value.type for value in op.operands])
    carried.set(initial)
    head, inside, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(head)
    builder.position_at_end(head)
    writer.burn_fuel()
    goes_on, *passed = writer.region(op.regions[0], carried.get())
    builder.cbranch(goes_on, inside, end)
    builder.position_at_end(inside)
    carried.set(writer.region(op.regions[1], passed))
    builder.branch(head)
    builder.position_at_end(end)
    return passed


def _choose(
    writer: Writer, op: ir.Operation, choices: list[tuple[Value, ir.Region]], otherwise: ir.Region
) -> list[Any]:
    builder, results = writer.builder, Carried(writer, list(op.results.types))
    end = builder.append_basic_block()
    for holds, region in choices:
        with builder.if_then(holds):
            results.set(writer.region(region, []))
            builder.branch(end)
    if len(otherwise.blocks):
        results.set(writer.region(otherwise, []))
    builder.branch(end)
    builder.position_at_end(end)
    return results.get()


@writes("scf.if", "affine.if")
def _if(writer: Writer, op: ir.Operation, *operands: Value) -> list[Any]:
    builder, holds = writer.builder, operands[0] if op.name == "scf.if" else numbers.I1(1)
    if op.name == "affine.if":
        sides, tests = constraints_of(op)
        for side, test in zip(apply_map(writer, sides, operands), tests, strict=True):
            holds = builder.and_(holds, builder.icmp_signed(test, side, I64(0)))
    return _choose(writer, op, [(holds, op.regions[0])], op.regions[1])


@writes("scf.index_switch")
def _switch(writer: Writer, op: ir.Operation, index: Value) -> list[Any]:
    tests = [writer.builder.icmp_signed("==", index, I64(case)) for case in integers(op, "cases")]
    return _choose(writer, op, list(zip(tests, list(op.regions)[1:], strict=True)), op.regions[0])


@writes("scf.execute_region", "memref.alloca_scope")
def _scope(writer: Writer, op: ir.Operation) -> list[Any]:
    return writer.region(op.regions[0], [])


@writes("blocks")
def _blocks(writer: Writer, region: ir.Region, arguments: Sequence[Any]) -> list[Any]:
    builder, blocks = writer.builder, list(region.blocks)
    starts = {block: builder.append_basic_block() for block in blocks}
    passed = {block: Carried(writer, list(block.arguments.types)) for block in blocks}
    end, results, reached = builder.append_basic_block(), None, [blocks[0]]

    def jump(block: ir.Block, values: Sequence[Any]) -> None:
        passed[block].set(values)
        builder.branch(starts[block])
        reached.extend([block] * (block not in reached))

    jump(blocks[0], arguments)
    for block in reached:  # So each comes after those that define its values.
        builder.position_at_end(starts[block])
        writer.burn_fuel()
        values = writer.block(block, passed[block].get())
        last = block.operations[len(block.operations) - 1]
        if last.name == "cf.br":
            jump(last.successors[0], values)
        elif len(last.successors):
            flag, remaining = values[0], iter(values[1:])
            default, *others = [
                (target, list(itertools.islice(remaining, len(target.arguments))))
                for target in last.successors
            ]
            # A `cf.cond_br` is a switch whose one case is false.
            has_cases = "case_values" in last.attributes
            cases = integers(last.operation, "case_values") if has_cases else [0] * len(others)
            for case, edge in zip(cases, others, strict=True):
                with builder.if_then(builder.icmp_signed("==", flag, flag.type(case))):
                    jump(*edge)
            jump(*default)
        else:
            results = results or Carried(writer, [value.type for value in last.operands])
            results.set(values)
            builder.branch(end)
    for block in set(blocks) - set(reached):
        builder.position_at_end(starts[block])
        builder.unreachable()
    builder.position_at_end(end)
    return results.get() if results else []


@writes("cf.assert")
def _assert(writer: Writer, _: ir.Operation, holds: Value) -> None:
    writer.require(holds)


@writes("affine.apply", "affine.min", "affine.max")
def _apply(writer: Writer, op: ir.Operation, *operands: Value) -> Value:
    return extreme(writer, op.name[-3:], apply_map(writer, op.attributes["map"], operands))


@writes("affine.delinearize_index")
def _delinearize(writer: Writer, op: ir.Operation, index: Value, *dynamic: Value) -> list[Value]:
    builder, digits = writer.builder, []
    for size in filled_in(integers(op, "static_basis"), iter(dynamic))[::-1][: len(op.results) - 1]:
        writer.require(builder.icmp_signed(">", size, I64(0)))
        index, whole = floor_divide(builder, index, size), index
        digits.append(builder.sub(whole, builder.mul(index, size)))
    return [index, *reversed(digits)]


@writes("affine.linearize_index")
def _linearize(writer: Writer, op: ir.Operation, *operands: Value) -> Value:
    count = integers(op, "operandSegmentSizes")[0]
    basis = filled_in(integers(op, "static_basis"), iter(operands[count:]))
    basis = basis[len(basis) - count + 1 :]
    return writer.add(
        *(writer.product([digit, *basis[n:]]) for n, digit in enumerate(operands[:count]))
    )


@writes("structured")
def _structured(writer: Writer, op: ir.Operation, *operands: Any) -> None:
    if op.results:
        raise UnsupportedError(f"it uses {op.name} on tensors")
    maps = list(linalg.get_indexing_maps(op))
    sizes = {
        loop: size
        for operand, each in zip(operands, maps, strict=True)
        for loop, size in zip(loops_alone(each), getattr(operand, "sizes", ()), strict=True)
        if loop is not None
    }
    with writer.points([sizes[loop] for loop in sorted(sizes)]) as point:
        outer, writer.point = writer.point, point
        places = [
            (it, apply_map(writer, each, point)) for it, each in zip(operands, maps, strict=True)
        ]
        values = [
            writer.get(*place) if isinstance(place[0], Grid) else place[0] for place in places
        ]
        results = writer.region(op.regions[0], values)
        for place, result in zip(places[len(places) - len(results) :], results, strict=True):
            writer.put(*place, result)
        writer.point = outer


@writes("linalg.index")
def _index(writer: Writer, op: ir.Operation) -> Value:
    return writer.point[ir.IntegerAttr(op.attributes["dim"]).value]


@writes("func.call")
def _call(writer: Writer, op: ir.Operation, *arguments: Any) -> list[Any]:
    name = ir.FlatSymbolRefAttr(op.attributes["callee"]).value
    if len((callee := writer.symbols[name]).regions[0].blocks):
        return writer.region(callee.regions[0], arguments)
    if name == "rtclock":
        return [writer.builder.sitofp(writer.ask(Host.read_clock), F64)]
    if name == "printFlops":
        writer.hand_over(
            arguments[0], op.operands[0].type, lambda host, it: host.show(f"{it / 1e9:f} ")
        )
    elif name.startswith(("tilewright_gemm", "tilewright_amx")):
        _multiply(writer, name, *arguments)
    else:
        _print(writer, op, *arguments, is_bare=name in ("printF32", "printF64", "printI64"))
    return []


def _multiply(writer: Writer, name: str, a: Grid, b: Grid, c: Grid) -> None:
    """AMX has `b` in panels, and a name that ends in the signs of the bytes, as in `u8s8`."""
    builder = writer.builder
    with writer.points([c.sizes[0], a.sizes[1], c.sizes[1]]) as (i, k, j):
        place = [k, j]
        if name.startswith("tilewright_amx"):
            width, group = b.sizes[2:]
            panel = [builder.udiv(j, width), builder.udiv(k, group)]
            place = [*panel, builder.urem(j, width), builder.urem(k, group)]
        factors = [writer.get(a, [i, k]), writer.get(b, place)]
        if not numbers.is_float(c.element):
            factors = [
                numbers.resized(builder, it, numbers.register_type(c.element), signed=sign == "s")
                for it, sign in zip(factors, name[-4::2], strict=True)
            ]
        term = combine(writer, "mul", c.element, *factors)
        writer.put(c, [i, j], combine(writer, "add", c.element, writer.get(c, [i, j]), term))


@writes("vector.print")
def _print(writer: Writer, op: ir.Operation, *values: Any, is_bare: bool = False) -> None:
    for value, type_ in zip(values, op.operands, strict=True):
        is_unsigned = op.name == "vector.print" and element_name(type_.type) == "index"
        take = (lambda host, it: host.show(it.view(np.uint64))) if is_unsigned else Host.show
        writer.hand_over(value, type_.type, take)
    if "stringLiteral" in op.attributes:
        text = ir.StringAttr(op.attributes["stringLiteral"]).value
        writer.ask(lambda host, _: host.show(text))
    elif not is_bare and "no_punctuation" not in str(op):
        writer.ask(lambda host, _: host.show(" "))
