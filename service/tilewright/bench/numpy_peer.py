"""The program as a NumPy user would write it, to time it against.

NumPy gets every advantage: outputs exist beforehand, a transposed tensor is a view, and a product
or a sum overwrites its output where the program fills it and adds to it.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from iree.compiler import ir

from tilewright.ir.affine import Map
from tilewright.ir.body import combiner, contraction, is_passthrough
from tilewright.ir.constants import NO_WEIGHTS, Weights, to_numpy
from tilewright.ir.edit import body, defining_op, operations, predicate_of, users, walk
from tilewright.ir.structured import Structured, structured
from tilewright.ir.types import dtype_of, is_float, shape_of
from tilewright.verify.reference import Array

_SAME_NAME = "exp exp2 expm1 log log2 log10 log1p sqrt cbrt sin cos tan tanh ceil floor"
UFUNCS: dict[str, np.ufunc] = {
    **dict.fromkeys(("arith.addf", "arith.addi"), np.add),
    **dict.fromkeys(("arith.subf", "arith.subi"), np.subtract),
    **dict.fromkeys(("arith.mulf", "arith.muli"), np.multiply),
    **dict.fromkeys(("arith.maximumf", "arith.maxsi"), np.maximum),
    **dict.fromkeys(("arith.minimumf", "arith.minsi"), np.minimum),
    "arith.maxnumf": np.fmax,
    "arith.minnumf": np.fmin,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "math.absf": np.absolute,
    "math.powf": np.power,
    **{f"math.{name}": getattr(np, name) for name in _SAME_NAME.split()},
}
# Predicates of `arith.cmpf` (ogt, oge, ugt, uge) with which `select` picks the maximum.
GREATER = (2, 3, 9, 10)


class NoEquivalentError(Exception):
    pass


def numpy_peer(
    function: ir.Operation, arguments: Sequence[Array], weights: Weights = NO_WEIGHTS
) -> Callable[[], list[Array]] | None:
    """None unless each op of the function is a few plain NumPy calls."""
    translation = _Translation(dict(zip(body(function).arguments, arguments, strict=True)), weights)
    *ops, terminator = operations(body(function))
    try:
        for op in _needed(ops, terminator):
            translation.add(op)
        results = [translation.result(value) for value in terminator.operands]
    except NoEquivalentError:
        return None

    def run() -> list[Array]:
        for call in translation.calls:
            call()
        return results

    return run if translation.calls else None


def _needed(ops: list[ir.Operation], terminator: ir.Operation) -> list[ir.Operation]:
    """Without the ops whose results nothing uses: the compiler drops those too."""
    used, needed = set(terminator.operands), []
    for op in reversed(ops):
        if not _only_computes(op) or used.intersection(op.results):
            needed.append(op)
            used.update(operand for inner in walk(op) for operand in inner.operands)
    return needed[::-1]


class _Translation:
    def __init__(self, values: dict[ir.Value, Array], weights: Weights) -> None:
        self._weights = weights
        self.calls: list[Callable[[], object]] = []
        self._values = values

    def add(self, op: ir.Operation) -> None:
        operands = [self._values[operand] for operand in op.operands]
        if view := structured(op):
            result = self._structured(view, operands)
        elif op.name == "linalg.softmax":
            result = np.empty_like(operands[1]) if op.results else operands[1]
            self._softmax(operands[0], ir.IntegerAttr(op.attributes["dimension"]).value, result)
        elif op.name != "memref.dealloc":
            result = _make(op, operands, self._weights)
        if op.results:
            self._values[op.result] = result

    def result(self, value: ir.Value) -> Array:
        array = self._values[value]
        if array.flags.c_contiguous:
            return array
        self._call(np.copyto, dense := np.empty(array.shape, array.dtype), array)
        return dense

    def _call(self, function: Callable[..., object], *arguments: object, **keys: object) -> None:
        self.calls.append(functools.partial(function, *arguments, **keys))

    def _structured(self, view: Structured, operands: list[Array]) -> Array:
        if len(view.outputs) != 1 or not all(array.size for array in operands):
            raise NoEquivalentError
        output = np.array(operands[-1], order="C") if view.on_tensors else operands[-1]
        arrays = [*operands[:-1], output]
        *inputs, target = map(functools.partial(_over_loops, view.loop_count), arrays, view.maps)
        if view.carried_loops:
            self._reduce(view, inputs, target)
        elif view.on_tensors and is_passthrough(view):
            order = [result.loop or 0 for result in view.maps[-1]]
            return np.broadcast_to(inputs[0], target.shape).transpose(order)
        else:
            initial = _over_loops(view.loop_count, operands[-1], view.maps[-1])
            self._values.update(zip(view.arguments, [*inputs, initial], strict=True))
            self._elementwise(view, target)
        return output

    def _reduce(self, view: Structured, inputs: list[Array], target: Array) -> None:
        found, axes = contraction(view), view.carried_loops
        if found and found.is_sum_of_products and len(axes) == 1:
            if (
                any(array.dtype != target.dtype for array in inputs)
                or target.dtype.char not in "fd"
            ):
                raise NoEquivalentError  # BLAS has no such product.
            *factors, output = _as_matrices(inputs[0], inputs[1], target, axes[0])
            self._call(np.matmul, *factors, out=output)
        elif (update := combiner(view, 0)) and [update.term] == view.arguments[:-1]:
            reduce = _ufunc(update.op).reduce
            self._call(reduce, inputs[0], tuple(axes), out=target, keepdims=True)
        else:
            raise NoEquivalentError

    def _elementwise(self, view: Structured, target: Array) -> None:
        (yielded,) = view.yielded
        for op in operations(view.body)[:-1]:
            if op.name == "arith.constant":
                self._values[op.result] = _make(op, [], self._weights)
            elif op.name != "arith.cmpf":
                ufunc, values = (
                    _maximum(op) if op.name == "arith.select" else (_ufunc(op), op.operands)
                )
                operands = [self._values[value] for value in values]
                shape = np.broadcast_shapes(*(operand.shape for operand in operands))
                out = target if op.result == yielded else np.empty(shape, operands[0].dtype)
                self._call(ufunc, *operands, out=out)
                self._values[op.result] = out
            elif [user.name for user in users(op.result)] != ["arith.select"]:
                raise NoEquivalentError
        if self._values[yielded] is not target:
            self._call(np.copyto, target, self._values[yielded])

    def _softmax(self, x: Array, axis: int, y: Array) -> None:
        if not x.size:
            raise NoEquivalentError
        row = np.empty_like(x.max(axis, keepdims=True))
        self._call(np.maximum.reduce, x, axis, out=row, keepdims=True)
        self._call(np.subtract, x, row, out=y)
        self._call(np.exp, y, out=y)
        self._call(np.add.reduce, y, axis, out=row, keepdims=True)
        self._call(np.divide, y, row, out=y)


def _only_computes(op: ir.Operation) -> bool:
    is_linalg_on_tensors = op.name.startswith("linalg.") and bool(op.results)
    return is_linalg_on_tensors or op.name.startswith(("tensor.", "arith."))


def _make(op: ir.Operation, operands: list[Array], weights: Weights) -> Array:
    """The result of an op that takes no time."""
    shape = shape_of(op.result.type) if len(op.results) == 1 else []
    match op.name:
        case "arith.constant" if isinstance(op.result.type, ir.ShapedType):
            return to_numpy(op.attributes["value"], weights)
        case "arith.constant":
            kind = ir.FloatAttr if is_float(op.result.type) else ir.IntegerAttr
            return np.asarray(kind(op.attributes["value"]).value).astype(dtype_of(op.result.type))
        case "tensor.dim" | "memref.dim":
            return np.asarray(operands[0].shape[int(operands[1])])
        case "tensor.empty" | "memref.alloc":
            dynamic = map(int, operands)
            sizes = [next(dynamic) if size is None else size for size in shape]
            return np.zeros(sizes, dtype_of(op.result.type))
        case "tensor.expand_shape" | "tensor.collapse_shape" if shape.count(None) < 2:
            if operands[0].flags.c_contiguous:
                return operands[0].reshape([-1 if size is None else size for size in shape])
    raise NoEquivalentError


def _ufunc(op: ir.Operation) -> np.ufunc:
    if op.name not in UFUNCS or dtype_of(op.result.type).kind not in "fi":
        raise NoEquivalentError
    return UFUNCS[op.name]


def _maximum(select: ir.Operation) -> tuple[np.ufunc, list[ir.Value]]:
    """`x > y ? x : y`, which is how front ends write ReLU."""
    test, values = defining_op(select.operands[0]), list(select.operands)[1:]
    if not test or test.name != "arith.cmpf" or list(test.operands) != values:
        raise NoEquivalentError
    if predicate_of(test) not in GREATER:
        raise NoEquivalentError
    return np.maximum, values


def _over_loops(loop_count: int, array: Array, results: Map) -> Array:
    """A view with one axis for each loop."""
    loops = [result.loop for result in results if result.loop is not None]
    if len(set(loops)) != sum(result.constant is None for result in results):
        raise NoEquivalentError
    array = array[(*(slice(None) if r.constant is None else r.constant for r in results), ...)]
    absent = [loop for loop in range(loop_count) if loop not in loops]
    return np.expand_dims(array.transpose(np.argsort(loops)), absent)


def _as_matrices(left: Array, right: Array, output: Array, summed: int) -> list[Array]:
    """Views for `numpy.matmul`: stacks of matrices, without the axes that it does not need."""
    left, right, output = (array[..., None, None] for array in (left, right, output))
    kept = [axis for axis in range(output.ndim) if axis != summed]
    longest_first = sorted(kept, key=lambda axis: -output.shape[axis])
    row = next(axis for axis in longest_first if right.shape[axis] == 1)
    column = next(axis for axis in longest_first if left.shape[axis] == 1 and axis != row)
    if left.shape[summed] != right.shape[summed]:
        raise NoEquivalentError
    batch = [axis for axis in kept if axis not in (row, column) and output.shape[axis] > 1]
    views = []
    for array, axes in ((left, [row, summed]), (right, [summed, column]), (output, [row, column])):
        used = batch + axes
        moved = np.moveaxis(array, used, range(len(used)))
        views.append(moved.squeeze(tuple(range(len(used), array.ndim))))
    return views
