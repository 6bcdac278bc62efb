"""The bytes of its arguments and its weights that one call touches."""

import math
from collections.abc import Sequence

from iree.compiler import ir

from tilewright.bench.advice.loops import trips_around
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.constants import resource_name
from tilewright.ir.edit import ancestors, body, operations, walk
from tilewright.ir.structured import structured
from tilewright.ir.traits import CONDITIONALS, SCALAR_ACCESSES, SIZE_QUERIES, SLICES
from tilewright.ir.types import element_bytes, is_tensor, shape_of
from tilewright.verify.reference import Array

RESHAPES = tuple(
    f"{dialect}.{name}"
    for dialect in ("memref", "tensor")
    for name in ("cast", "expand_shape", "collapse_shape")
)


def bytes_moved(function: ir.Operation, arguments: Sequence[Array]) -> int:
    """Each byte counts once. An argument counts whole unless the IR shows that less is touched."""
    with function.context:
        bounds = Bounds()
        touched = [
            min(array.size, _touched(value, bounds)) * array.itemsize
            for value, array in zip(body(function).arguments, arguments, strict=True)
        ]
    return int(sum(touched))


def weight_bytes(module: ir.Module) -> int:
    """What one call touches of the module's large constants."""
    with module.context:
        bounds, total = Bounds(), 0.0
        for op in walk(module.operation):
            if op.name == "arith.constant" and resource_name(op.attributes["value"]):
                elements = min(_count(shape_of(op.result.type)), _touched(op.result, bounds))
                total += elements * element_bytes(op.result.type)
    return int(total)


def _touched(value: ir.Value, bounds: Bounds) -> float:
    """At most so many of its elements."""
    return sum(_touched_by(use.owner.operation, use.operand_number, bounds) for use in value.uses)


def _touched_by(op: ir.Operation, operand: int, bounds: Bounds) -> float:
    if op.name in SIZE_QUERIES:
        return 0
    if op.name in RESHAPES:
        return _touched(op.result, bounds)
    if op.name in SLICES:
        return min(
            _touched(op.result, bounds), _runs(op, bounds) * _count(shape_of(op.result.type))
        )
    if op.name in (*SCALAR_ACCESSES, "tensor.extract"):
        return _runs(op, bounds)
    if op.name == "linalg.softmax" and operand == 1 and op.results:
        return 0
    if view := structured(op):
        output = operand - len(view.inputs)
        is_replaced = output >= 0 and is_tensor(op.operands[operand]) and view.writes_once(output)
        if (output < 0 or is_replaced) and not view.is_read(operand):
            return 0
        sizes = view.static_sizes()
        return _runs(op, bounds) * _count([sizes[loop] for loop in view.loops_of(operand)])
    return math.inf


def _runs(op: ir.Operation, bounds: Bounds) -> float:
    """At most how often the op runs in one call."""
    runs = math.prod(max(trips, 1) for trips in trips_around(op, bounds).values())
    for outer in ancestors(op):
        if view := structured(outer):
            runs *= _count(view.static_sizes())
        elif outer.name == "func.func":
            break
        elif outer.name not in CONDITIONALS and not _is_counted(outer, bounds):
            return math.inf
    is_straight = len(outer.regions[0].blocks) == 1
    return runs if is_straight else math.inf


def _is_counted(loop: ir.Operation, bounds: Bounds) -> bool:
    if loop.name not in ("scf.for", "affine.for", "scf.parallel", "affine.parallel"):
        return False
    indices = list(body(loop).arguments)[: 1 if loop.name.endswith(".for") else None]
    known = trips_around(operations(body(loop))[0], bounds)
    return all(index in known for index in indices)


def _count(sizes: Sequence[int | None]) -> float:
    return math.prod(math.inf if size is None else max(size, 1) for size in sizes)
