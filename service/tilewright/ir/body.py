"""What a structured op's body computes: its combiners, and whether it is a contraction."""

import math
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.edit import defining_op, operations, users
from tilewright.ir.structured import Structured
from tilewright.ir.traits import CASTS
from tilewright.ir.types import is_float, is_memref, is_tensor

# The associative and commutative ops, with their names in the vector dialect.
COMBINING_KINDS = {
    "arith.addf": "add",
    "arith.addi": "add",
    "arith.mulf": "mul",
    "arith.muli": "mul",
    "arith.andi": "and",
    "arith.ori": "or",
    "arith.xori": "xor",
    "arith.maximumf": "maximumf",
    "arith.minimumf": "minimumf",
    "arith.maxnumf": "maxnumf",
    "arith.minnumf": "minnumf",
    "arith.maxsi": "maxsi",
    "arith.minsi": "minsi",
    "arith.maxui": "maxui",
    "arith.minui": "minui",
}
# Up to this many multiply-adds for each element, memory is slower than arithmetic.
FEW_USES = 4
MAX_CHEAP_OPS = 4


@dataclass(frozen=True)
class Combiner:
    """An output is updated as `op(output, term)`, so its terms may come in any order."""

    op: ir.Operation
    term: ir.Value

    @property
    def kind(self) -> str:
        return COMBINING_KINDS[self.op.name]


@dataclass(frozen=True)
class Contraction:
    """The body is `reduce(combine(casts(input 0), casts(input 1)), output)`."""

    combine: ir.Operation
    reduce: ir.Operation
    # For each input, its casts in the order in which they apply.
    casts: tuple[list[ir.Operation], list[ir.Operation]]
    # Casts between `combine` and `reduce`.
    product_casts: list[ir.Operation]

    @property
    def is_sum_of_products(self) -> bool:
        kinds = COMBINING_KINDS.get(self.combine.name), COMBINING_KINDS.get(self.reduce.name)
        return kinds == ("mul", "add") and not self.product_casts

    @property
    def cast_names(self) -> list[list[str]]:
        return [[cast.name for cast in casts] for casts in self.casts]


def identity(kind: str, scalar: ir.Type) -> float:
    """The term that leaves every accumulator as it is, even one that is -0.0 or NaN."""
    if is_float(scalar):
        floats = {"add": -0.0, "mul": 1.0, "maximumf": -math.inf, "minimumf": math.inf}
        return floats.get(kind, math.nan)
    bits = scalar.width if isinstance(scalar, ir.IntegerType) else 64
    sign_bit = 1 << (bits - 1)
    integers = {"mul": 1, "and": -1, "minui": -1, "maxsi": -sign_bit, "minsi": sign_bit - 1}
    return integers.get(kind, 0)


def updater(view: Structured, output: int) -> tuple[ir.Operation, ir.Value] | None:
    """The one binary op through which an output reaches its yield, and its other operand."""
    accumulator = view.arguments[len(view.inputs) + output]
    op = defining_op(view.yielded[output])
    if op is None or len(op.operands) != 2 or len(op.results) != 1:
        return None
    if users(accumulator) != [op] or len(users(op.result)) != 1:
        return None
    return op, op.operands[1] if op.operands[0] == accumulator else op.operands[0]


def combiner(view: Structured, output: int) -> Combiner | None:
    found = updater(view, output)
    return Combiner(*found) if found and found[0].name in COMBINING_KINDS else None


def is_reorderable(view: Structured) -> bool:
    """Whether the updates of one output element may run in any order."""
    outputs = range(len(view.outputs))
    return all(combiner(view, output) or view.writes_once(output) for output in outputs)


def is_product(view: Structured, *, with_scales: bool = False) -> bool:
    """Whether two shaped inputs are combined and reduced, as in a matmul.

    Scales are further inputs that stay the same along the reduction.
    """
    shaped = [
        number
        for number, value in enumerate(view.inputs)
        if (is_memref(value) or is_tensor(value)) and view.is_read(number)
        if not (with_scales and number > 1 and view.loops_of(number).isdisjoint(view.carried_loops))
    ]
    if shaped != [0, 1] or len(view.outputs) != 1 or not view.carried_loops:
        return False
    left, right = map(view.loops_of, shaped)
    return left != right and left & right >= set(view.carried_loops) and is_reorderable(view)


def is_streamed(view: Structured, factor: int) -> bool:
    """Whether it is a matmul that uses this factor so little that it waits for it to be read."""
    if (
        not is_product(view)
        or factor > 1
        or any(it.loop is None and it.loops for it in view.maps[factor])
    ):
        return False
    sizes = [size or math.inf for size in view.static_sizes()]
    uses = [math.prod(sizes[n] for n in view.loops if n not in view.loops_of(k)) for k in (0, 1)]
    return uses[factor] <= FEW_USES < uses[1 - factor]


def is_passthrough(view: Structured) -> bool:
    return len(operations(view.body)) == 1 and view.yielded == view.arguments[: len(view.inputs)]


def contraction(view: Structured) -> Contraction | None:
    # Further inputs may be there only to give a loop its size.
    if len(view.inputs) < 2 or any(map(view.is_read, range(2, len(view.inputs)))):
        return None
    if len(view.outputs) != 1 or not (found := updater(view, 0)):
        return None
    reduce, term = found
    product, product_casts = _before_casts(term)
    combine = defining_op(product)
    if combine is None or len(combine.operands) != 2:
        return None
    casts = dict(_before_casts(operand) for operand in combine.operands)
    left, right = view.arguments[:2]
    if set(casts) != {left, right}:
        return None
    return Contraction(combine, reduce, (casts[left], casts[right]), product_casts)


def sum_of_products(view: Structured) -> Contraction | None:
    found = contraction(view)
    return found if found and found.is_sum_of_products else None


def _before_casts(value: ir.Value) -> tuple[ir.Value, list[ir.Operation]]:
    casts: list[ir.Operation] = []
    while (op := defining_op(value)) and op.name in CASTS:
        casts.insert(0, op)
        value = op.operands[0]
    return value, casts


def is_cheap(view: Structured) -> bool:
    names = [op.operation.name for op in view.body.operations][:-1]
    names = [name for name in names if name not in ("arith.constant", "linalg.index")]
    return len(names) <= MAX_CHEAP_OPS and all(
        name.startswith("arith.") and "div" not in name and "rem" not in name for name in names
    )
