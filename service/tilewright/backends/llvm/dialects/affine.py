"""Affine maps, loops and conditions. Loads and stores are expanded before emission."""

import functools
import itertools
import re
from collections.abc import Sequence

from iree.compiler import ir

from tilewright.backends.llvm.dialects.scf import check_step, emit_if, results_of
from tilewright.backends.llvm.emitter import Emitted, Emitter, emits
from tilewright.backends.llvm.expressions import evaluate_map, positive
from tilewright.backends.llvm.flattening import flatten
from tilewright.backends.llvm.flow.blocks import bind_flat, emit_block
from tilewright.backends.llvm.flow.control import Values
from tilewright.backends.llvm.flow.loops import emit_loop
from tilewright.backends.llvm.indices import Index, IndexMath
from tilewright.ir.edit import body, integers, operand_groups
from tilewright.ir.views import mixed


@emits("affine.apply", "affine.min", "affine.max")
def _apply(emitter: Emitter, op: ir.Operation) -> Index:
    results = evaluate_map(emitter, op.attributes["map"], op.operands)
    return functools.reduce(emitter.math.min if "min" in op.name else emitter.math.max, results)


@emits("affine.for")
def _for(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    math = emitter.math
    lower, upper, initial = operand_groups(op)
    start = functools.reduce(math.max, evaluate_map(emitter, op.attributes["lowerBoundMap"], lower))
    stop = functools.reduce(math.min, evaluate_map(emitter, op.attributes["upperBoundMap"], upper))
    step = check_step(emitter, ir.IntegerAttr(op.attributes["step"]).value)
    index, *arguments = body(op).arguments

    def iteration(position: Index, carried: Values) -> Values:
        emitter.bind([index], [position])
        bind_flat(emitter, arguments, carried)
        return emit_block(emitter, body(op))

    parts = emit_loop(emitter, op, index, (start, stop, step), iteration, flatten(emitter, initial))
    return results_of(emitter, op, parts)


def parallel_bounds(emitter: Emitter, op: ir.Operation) -> tuple[list[Index], list[Index]]:
    operands, math = list(op.operands), emitter.math
    split = ir.AffineMapAttr(op.attributes["lowerBoundsMap"]).value.n_inputs
    sides = []
    for side, pick, own in (
        ("lower", math.max, operands[:split]),
        ("upper", math.min, operands[split:]),
    ):
        results = iter(evaluate_map(emitter, op.attributes[f"{side}BoundsMap"], own))
        groups = integers(op, f"{side}BoundsGroups")
        sides.append([functools.reduce(pick, itertools.islice(results, n)) for n in groups])
    return sides[0], sides[1]


@emits("affine.if")
def _if(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    # The bindings cannot open an integer set attribute, so its text is read as a map.
    inputs, constraints = str(op.attributes["condition"]).removeprefix("affine_set").split(" : ")
    relations = re.findall(r" ([>=]=) 0", constraints)
    as_map = ir.Attribute.parse(f"affine_map{inputs} -> {re.sub(r' [>=]= 0', '', constraints)}")
    results = zip(evaluate_map(emitter, as_map, op.operands), relations, strict=True)
    holds = (emitter.math.compare(result, relation, 0) for result, relation in results)
    return emit_if(emitter, op, emitter.math.all(*holds))


@emits("affine.delinearize_index")
def _delinearize(emitter: Emitter, op: ir.Operation) -> list[Index]:
    linear, *dynamic = op.operands
    basis = emitter.indices(mixed(op, "static_basis", dynamic))
    inner = basis[len(basis) - len(op.results) + 1 :]
    sizes = [positive(emitter, size) for size in inner]
    return delinearize(emitter.math, emitter.index(linear), sizes)


def delinearize(math: IndexMath, linear: Index, inner_sizes: Sequence[Index]) -> list[Index]:
    indices = []
    for size in reversed(inner_sizes):
        indices.append(math.mod(linear, size))
        linear = math.floordiv(linear, size)
    return [linear, *reversed(indices)]


@emits("affine.linearize_index")
def _linearize(emitter: Emitter, op: ir.Operation) -> Index:
    values, dynamic = operand_groups(op)
    basis = emitter.indices(mixed(op, "static_basis", dynamic))
    linear, *rest = emitter.indices(values)
    for index, size in zip(rest, basis[len(basis) - len(rest) :], strict=True):
        linear = emitter.math.add(emitter.math.mul(linear, size), index)
    return linear
