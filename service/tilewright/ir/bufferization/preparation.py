"""Rewrites on tensors after which MLIR's bufferization makes structured ops only."""

from collections.abc import Sequence

from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, projection
from tilewright.ir.bufferization.copies import fresh_copy
from tilewright.ir.bufferization.destinations import MATERIALIZE, write_to_memref
from tilewright.ir.bufferization.pads import amounts_of, crop_first
from tilewright.ir.context import run_passes
from tilewright.ir.edit import (
    applied,
    before,
    body,
    clone_body,
    create,
    operations,
    owner_op,
    replace,
    users,
    walk,
)
from tilewright.ir.ops.packing import decompose_packing
from tilewright.ir.ops.softmax import decompose_softmax
from tilewright.ir.storage import helper
from tilewright.ir.structured import make_fill, make_generic
from tilewright.ir.tags import name_part, retag, tag_of
from tilewright.ir.traits import is_arithmetic
from tilewright.ir.types import element_type, is_tensor, shape_of

DECOMPOSITIONS = {
    "linalg.softmax": decompose_softmax,
    "linalg.pack": decompose_packing,
    "linalg.unpack": decompose_packing,
}


def spell_out(root: ir.Operation) -> None:
    """Rewrites the ops whose meaning MLIR's own rewrites of tensors would lose."""
    for op in reversed([op for op in walk(root) if op.name == "tensor.pad"]):
        crop_first(op)
    # The last first, since one's result may be the destination of the next.
    for op in reversed([op for op in walk(root) if op.name == MATERIALIZE]):
        write_to_memref(op)


def prepare(function: ir.Operation) -> None:
    spell_out(function)
    rewrites = {
        **dict.fromkeys(DECOMPOSITIONS, _decompose),
        "tensor.pad": _pad,
        "tensor.generate": _generate,
        "tensor.splat": _splat,
        "tensor.bitcast": _bitcast,
        "bufferization.to_tensor": _snapshot,
    }
    # Inner ops first, since a rewrite copies the body.
    for op in reversed([op for op in walk(function) if op.name in rewrites]):
        rewrites[op.name](op)
    on_tensors = {op.name for op in walk(function) if any(map(is_tensor, op.results))}
    if any(name.startswith("affine.") for name in on_tensors):
        run_passes(function, "lower-affine")
    if any(is_arithmetic(name) for name in on_tensors - {"arith.constant"}):
        run_passes(function, "convert-elementwise-to-linalg")


def _decompose(op: ir.Operation) -> None:
    marker = tag_of(op).marker
    for part in DECOMPOSITIONS[op.name](op):
        retag(part, marker=marker)


def _pad(op: ir.Operation) -> None:
    source, (low, high) = op.operands[0], amounts_of(op)
    with before(op):
        sizes = [
            size + Affine.of(ahead) + Affine.of(behind)
            for size, ahead, behind in zip(storage.sizes_of(source), low, high, strict=True)
        ]
        padded = _generated(op, sizes)
        name_part(owner_op(padded), "fill", of_whole=True)
        if 0 not in shape_of(source.type):
            padded = storage.insert(source, padded, low)
            name_part(owner_op(padded), "copy", of_whole=True, becomes="linalg.copy")
        result = storage.cast(padded, op.result.type)
    replace(op, [result])


def _generate(op: ir.Operation) -> None:
    with before(op):
        result = _generated(op, _result_sizes(op, list(op.operands)))
    replace(op, [result])


def _splat(op: ir.Operation) -> None:
    value, *dynamic = op.operands
    with before(op):
        fill = helper(make_fill(value, storage.empty(_result_sizes(op, dynamic), value.type)))
    replace(op, [fill.result])


def _result_sizes(op: ir.Operation, dynamic: list[ir.Value]) -> list[build.Index]:
    remaining = iter(dynamic)
    return [next(remaining) if size is None else size for size in shape_of(op.result.type)]


def _generated(op: ir.Operation, sizes: Sequence[build.Index]) -> ir.Value:
    """A tensor whose elements are what the op's body yields for their indices."""
    block = body(op)
    target = storage.empty(sizes, element_type(op.result.type))
    is_uniform = all(inner.name == "arith.constant" for inner in operations(block)[:-1])
    if is_uniform and not any(map(users, block.arguments)):
        return helper(make_fill(clone_body(block, {})[0], target)).result

    def element(_: list[ir.Value]) -> list[ir.Value]:
        return applied(block, *map(build.linalg_index, range(len(block.arguments))))

    rank = len(sizes)
    return make_generic([], [target], [projection(range(rank))], rank, [], element).result


def _bitcast(op: ir.Operation) -> None:
    with before(op):
        result = create("arith.bitcast", list(op.operands), [op.result.type]).result
    replace(op, [result])


def _snapshot(op: ir.Operation) -> None:
    """A tensor keeps the values that the memref had, and ops on it leave the memref alone."""
    passed_on = all(user.name in ("func.return", "func.call") for user in users(op.result))
    source = op.operands[0]
    if (passed_on and "restrict" in op.attributes) or not ir.ShapedType(source.type).has_rank:
        op.attributes["restrict"] = ir.UnitAttr.get()
        return
    with before(op):
        op.operands[0] = storage.cast(fresh_copy(source), storage.dense_type(op.result.type))
    op.attributes["restrict"] = op.attributes["writable"] = ir.UnitAttr.get()
