"""The buffers whose values decide at run time whether hidden elements may be skipped.

Zero times an infinity is NaN, and so is a score of infinity plus the mask's minus infinity.
"""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import projection
from tilewright.ir.analysis.alias import accesses, may_share_root
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import updater
from tilewright.ir.edit import ancestors, before, defining_op, is_defined_inside, owner_op
from tilewright.ir.structured import Structured, make_generic, structured
from tilewright.ir.tags import describe
from tilewright.ir.traits import LOOPS
from tilewright.ir.types import element_bytes, element_type, is_memref, shape_of
from tilewright.schedule.steps.fuse.buffers import last_writer, overwrites, place_of
from tilewright.schedule.steps.skip_masked.masks import constant_of

OUTSIDE = "leave its producer out of `producers`, and `promote` it after this step"


@dataclass(frozen=True)
class Guard:
    buffer: ir.Value
    # Nothing in this loop writes the buffer, so it is checked once, before it.
    loop: ir.Operation
    # Finite is not enough: no sum of products of such values may overflow.
    must_be_small: bool


def guard_for(view: Structured, buffer: ir.Value, *, must_be_small: bool = False) -> Guard:
    """A view that each tile makes anew is checked with all that it is cut from."""
    loops, outside = [op for op in ancestors(view.op) if op.name in LOOPS], None
    while loops and is_defined_inside(buffer, loops[0]) and buffer != root(buffer):
        buffer = owner_op(buffer).operands[0]
    for loop in loops if is_memref(buffer) else ():
        written = (access.buffer for access in accesses(loop) if access.writes)
        is_written = any(not it or may_share_root(it, buffer) for it in written)
        if is_written or is_defined_inside(buffer, loop):
            break
        outside = loop
    if outside is None:
        reason = f"an input of {describe(view.op)} changes in each tile"
        raise Refusal(f"{reason}, so it cannot be checked once for infinities", OUTSIDE)
    return Guard(buffer, outside, must_be_small)


def guards_of_scores(reader: Structured, operand: int, bounds: Bounds) -> list[Guard]:
    """Those under which an operand is finite: it is a sum of products, perhaps scaled down."""
    buffer = reader.operands[operand]
    if writer := _writer_of(reader, operand, bounds):
        if (scaled := scaled_input(writer, writer.yielded[0])) is not None:
            return guards_of_scores(writer, scaled, bounds)
        start = _writer_of(writer, len(writer.inputs), bounds)
        is_from_zero = start and overwrites(start, len(start.inputs))
        is_from_zero = start and is_from_zero and constant_of(start.yielded[0]) == 0
        if is_from_zero and element_bytes(buffer.type) >= 4 and (factors := _factors(writer)):
            return [guard_for(writer, writer.inputs[n], must_be_small=True) for n in factors]
    raise Refusal(
        f"{describe(reader.op)} adds the mask to scores that may be infinite",
        "`fuse` the product that makes them too, or mask with a `select`",
    )


def _writer_of(reader: Structured, operand: int, bounds: Bounds) -> Structured | None:
    buffer = reader.operands[operand]
    op = last_writer(buffer, reader.op, bounds) if is_memref(buffer) else None
    view = structured(op) if op else None
    is_whole = view and [place_of(it, bounds) for it in view.outputs] == [place_of(buffer, bounds)]
    return view if is_whole else None


def _factors(view: Structured) -> list[int]:
    update = updater(view, 0)
    product = defining_op(update[1]) if update and update[0].name == "arith.addf" else None
    if product is None or product.name != "arith.mulf":
        return []
    factors = [n for it in product.operands if (n := scaled_input(view, it)) is not None]
    return factors if len(factors) == 2 else []


def scaled_input(view: Structured, value: ir.Value) -> int | None:
    """The input that a value of the body is, widened or made no larger by constants."""
    while op := defining_op(value):
        scale = abs(constant_of(op.operands[1]) or 0) if len(op.operands) == 2 else 0
        is_no_larger = {"arith.extf": True, "arith.mulf": 0 < scale <= 1, "arith.divf": scale >= 1}
        if not is_no_larger.get(op.name):
            return None
        value = op.operands[0]
    inputs = view.arguments[: len(view.inputs)]
    return inputs.index(value) if value in inputs else None


def holds(guard: Guard) -> ir.Value:
    """`x - x` is zero just if `x` is finite. A value is small if its fourth power is."""
    buffer = guard.buffer
    scalar, rank = element_type(buffer.type), len(shape_of(buffer.type))

    def add(arguments: list[ir.Value]) -> list[ir.Value]:
        value, total = arguments
        for _ in range(2 * guard.must_be_small):
            value = build.binary("arith.mulf", value, value)
        return [build.binary("arith.addf", total, build.binary("arith.subf", value, value))]

    with before(guard.loop):
        zero, total = build.constant(0, scalar), build.alloc([], scalar)
        build.store(zero, total, [])
        maps = [projection(range(rank)), ()]
        storage.helper(make_generic([buffer], [total], maps, rank, range(rank), add))
        found = build.load(total, [])
        build.dealloc(total)
        return build.compare_floats("oeq", found, zero)
