"""The ops of a script that are steps. Each returns the handles of its first results."""

from collections.abc import Sequence
from typing import Any

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.edit import defining_op
from tilewright.ir.structured import structured
from tilewright.schedule.conversion.to_steps.handles import (
    Entry,
    Handle,
    Loop,
    Operand,
    Ops,
    Peeled,
    Scope,
    Unknown,
)
from tilewright.schedule.conversion.to_steps.reader import Reader, is_any_set, is_set, number_of
from tilewright.schedule.engine.filters import is_linalg
from tilewright.schedule.steps.peel import FIRST, REST


def _tile(
    reader: Reader,
    op: ir.Operation,
    ops: Ops,
    sizes: Sequence[int | str],
    order: Sequence[int] = (),
    *,
    is_parallel: bool = False,
) -> list[Loop]:
    if is_any_set(op, "scalable_sizes"):
        raise Refusal("it has scalable sizes", "give fixed ones")
    if not any(sizes):
        return []
    loops = range(max(ops.loop_count, len(sizes), len(order)))
    order = [*order, *(loop for loop in loops if loop not in order)]
    entry = reader.add(
        op,
        ops,
        "tile",
        sizes=list(sizes),
        interchange=None if order == sorted(order) else order,
        loop="parallel" if is_parallel else None,
    )
    made = [Loop(entry) for _ in range(1 if is_parallel else sum(map(bool, sizes)))]
    ops.loops += made
    ops.bounded |= {loop for loop, size in enumerate(sizes) if size}
    return made


def _results(targets: list[Ops], loops: list[list[Loop]]) -> list[Handle]:
    return [tuple(targets), *zip(*loops, strict=True)]


def tile_using_for(reader: Reader, op: ir.Operation) -> list[Handle]:
    sizes, order = reader.numbers(op, "static_sizes"), reader.numbers(op, "interchange")
    targets = reader.targets(op)
    return _results(targets, [_tile(reader, op, ops, sizes, order) for ops in targets])


def tile_using_forall(reader: Reader, op: ir.Operation) -> list[Handle]:
    reader.leave_out(op, "mapping")
    counts = reader.numbers(op, "static_num_threads")
    shares = [count and f"ceil(size({loop}) / {count})" for loop, count in enumerate(counts)]
    sizes = shares or reader.numbers(op, "static_tile_sizes")
    if not sizes:
        raise Refusal("its sizes come in one handle", "list them")
    targets = reader.targets(op)
    return _results(targets, [_tile(reader, op, ops, sizes, is_parallel=True) for ops in targets])


def fuse(reader: Reader, op: ir.Operation) -> list[Handle]:
    sizes = reader.numbers(op, "static_tile_sizes")
    order = reader.numbers(op, "static_tile_interchange")
    targets, is_parallel = reader.targets(op), is_set(op, "use_forall")
    loops = [_tile(reader, op, ops, sizes, order, is_parallel=is_parallel) for ops in targets]
    for ops, made in zip(targets, loops, strict=True):
        if made and (ops.originals is None or any(map(_has_a_producer, ops.originals))):
            made[0].maker.kind = "fuse"
    return _results(targets, loops)


def _has_a_producer(op: ir.Operation) -> bool:
    return any(maker and is_linalg(maker) for maker in map(defining_op, op.operands))


def fuse_into_containing_op(reader: Reader, op: ir.Operation) -> list[Handle]:
    producers = reader.targets(op)
    for loop in reader.items(op.operands[1], Loop, "a loop that the script has made"):
        tiling, consumer = loop.maker, loop.maker.ops
        later = reader.entries[reader.entries.index(tiling) :]
        if any(entry.ops in producers for entry in later):
            raise Refusal("its producer was changed after the tiling", "change it before, or later")
        tiling.kind = "fuse"
        for producer in producers:
            tiling.producers += [] if producer in tiling.producers else [producer]
            producer.loops = consumer.loops[: consumer.loops.index(loop) + 1]
    return [tuple(producers), reader.handles[op.operands[1]]]


def tile_reduction(reader: Reader, op: ir.Operation) -> list[Handle]:
    """By `for`, a tile's elements have a partial result each; by `forall`, each thread has one."""
    reader.leave_out(op, "mapping")
    by_threads = op.name.endswith("forall")
    sizes = reader.numbers(op, "num_threads" if by_threads else "tile_sizes")
    split = [loop for loop, size in enumerate(sizes) if size > 1]
    if not any(sizes):
        raise Refusal("it tiles no loop", "give the reduction a size")
    if len(split) > 1 or (by_threads and (not split or any(reader.numbers(op, "tile_sizes")))):
        raise Refusal("`split_reduction` splits one loop, in one way", "give one size above 1")
    targets, loops, merges = reader.targets(op), [], []
    for ops in targets:
        count = max(ops.loop_count, len(sizes))
        for loop in split:
            keys = {"factor": sizes[loop], "loop": loop, "inner": False if by_threads else None}
            merges.append(_split(reader, op, ops, keys))
        ones = [0] * count + [1] if by_threads else [min(size, 1) for size in sizes]
        loops.append(_tile(reader, op, ops, ones, is_parallel=by_threads)[0])
    fills: list[Handle] = [(Unknown(reader.script.source_of(op)),)] * (len(op.results) - 3)
    return [*fills, tuple(targets), tuple(merges), tuple(loops)]


def split_reduction(reader: Reader, op: ir.Operation) -> list[Handle]:
    reader.leave_out(op, "use_scaling_algorithm", "use_alloc")
    keys = {"factor": number_of(op, "split_factor"), "inner": is_set(op, "inner_parallel")}
    targets, unknown = reader.targets(op), (Unknown(reader.script.source_of(op)),)
    merges = tuple(_split(reader, op, ops, keys) for ops in targets)
    # MLIR's partial op has its new loop elsewhere, so later sizes would mean other loops.
    return [unknown, unknown, unknown, merges]


def _split(reader: Reader, op: ir.Operation, ops: Ops, keys: dict[str, Any]) -> Ops:
    """Returns the op that merges."""
    marker = f"merge{len(reader.entries) + 1}"
    reader.add(op, ops, "split_reduction", **keys, merge_mark=marker)
    return Ops({"marker": marker}, len(reader.entries), loops=list(ops.loops))


def each(reader: Reader, op: ir.Operation, kind: str, **keys: Any) -> list[Handle]:
    targets = reader.targets(op)
    for ops in targets:
        reader.add(op, ops, kind, **keys)
    return [tuple(targets)]


def generalize(reader: Reader, op: ir.Operation) -> list[Handle]:
    for ops in reader.targets(op):
        if ops.kinds != ["linalg.generic"]:
            reader.add(op, ops, "generalize", optional=None if ops.kinds else True)
    return [reader.handles[op.operands[0]]]


def interchange(reader: Reader, op: ir.Operation) -> list[Handle]:
    order = reader.numbers(op, "iterator_interchange")
    for ops in reader.targets(op):
        ops.bounded = {new for new, old in enumerate(order) if old in ops.bounded}
    return (
        each(reader, op, "interchange", order=order) if order else [reader.handles[op.operands[0]]]
    )


def decompose(reader: Reader, op: ir.Operation) -> list[Handle]:
    each(reader, op, "decompose")
    return []


def im2col(reader: Reader, op: ir.Operation) -> list[Handle]:
    each(reader, op, "im2col")
    reader.is_renumbered = True
    return []


def convert_to_loops(reader: Reader, op: ir.Operation) -> list[Handle]:
    each(reader, op, "lower")
    return []


def pad(reader: Reader, op: ir.Operation) -> list[Handle]:
    reader.leave_out(op, "nofold_flags", "transpose_paddings")
    loops = reader.numbers(op, "padding_dimensions")
    given = dict(zip(loops, reader.numbers(op, "static_pad_to_multiple_of"), strict=False))
    multiples = [given.get(n, int(n in loops)) for n in range(max(loops, default=-1) + 1)]
    return each(reader, op, "pad", multiples=multiples)


def pack(reader: Reader, op: ir.Operation) -> list[Handle]:
    is_greedy = op.name.endswith("greedily")
    sizes = reader.numbers(op, "static_matmul_packed_sizes" if is_greedy else "static_packed_sizes")
    if len(sizes) not in (3, 4) or any(sizes[:-3]) or not all(sizes[-3:]):
        raise Refusal("`pack` packs m, n and k of a matrix product", "give those three a size")
    reader.leave_out(op, "matmul_padded_sizes_next_multiple_of")
    for ops in reader.targets(op):
        ops.originals, ops.packed_loops = None, len(sizes) + 3
    return each(reader, op, "pack", tiles=sizes[-3:])


def pack_transpose(reader: Reader, op: ir.Operation) -> list[Handle]:
    reader.remark(f"`pack` stores tiles as `linalg.mmt4d` takes them, whatever `{op.name}` says")
    return [reader.handles[op.operands[1]]]


def promote(reader: Reader, op: ir.Operation) -> list[Handle]:
    reader.leave_out(op, "mapping", "memory_space")
    is_full = is_set(op, "use_full_tiles_by_default") or is_any_set(op, "use_full_tile_buffers")
    return each(
        reader,
        op,
        "promote",
        operands=reader.numbers(op, "operands_to_promote") or None,
        full_tile=is_full or None,
        allocation="stack" if is_set(op, "use_alloca") else None,
        alignment=number_of(op, "alignment") or None,
    )


def promote_tensor(reader: Reader, op: ir.Operation) -> list[Handle]:
    reader.leave_out(op, "memory_space")
    for operand in reader.items(op.operands[0], Operand, "a result of `transform.get_operand`"):
        reader.add(op, operand.ops, "promote", operands=[operand.number])
    return []


def vectorize(reader: Reader, op: ir.Operation) -> list[Handle]:
    """The script promises that its sizes bound the loops. A step must know it, so `tile` does."""
    sizes = reader.numbers(op, "static_vector_sizes")
    for ops in reader.targets(op):
        views = [view for view in map(structured, ops.originals or ()) if view]
        is_static = views and all(None not in view.static_sizes() for view in views)
        if not (is_static or reader.is_renumbered or ops.packed_loops):
            _tile(reader, op, ops, [size * (n not in ops.bounded) for n, size in enumerate(sizes)])
    each(reader, op, "vectorize")
    return []


def vectorize_children(reader: Reader, op: ir.Operation) -> list[Handle]:
    for scope in reader.items(op.operands[0], Scope, "functions"):
        reader.everywhere(op, "vectorize", scope.function)
    return [reader.handles[op.operands[0]]]


def _on_loops(reader: Reader, op: ir.Operation, kind: str, **keys: Any) -> None:
    for item in reader.handles[op.operands[0]]:
        if isinstance(item, Unknown):
            raise item.refusal()
        if isinstance(item, Loop):
            ops = item.maker.ops
            depth = len(ops.loops) - ops.loops.index(item)
            reader.add(op, ops, kind, **keys, depth=depth if depth > 1 else None)
        elif isinstance(item, Ops):
            reader.add(op, item, kind, **keys)
        else:
            raise Refusal("as a step it takes a loop that `tile` has made", "give it such a loop")


def unroll(reader: Reader, op: ir.Operation) -> list[Handle]:
    _on_loops(reader, op, "unroll", factor=number_of(op, "factor"))
    return []


def peel(reader: Reader, op: ir.Operation) -> list[Handle]:
    front = is_set(op, "peel_front")
    _on_loops(reader, op, "peel", front=front or None)
    # The main loop is the first result either way.
    return [reader.handles[op.operands[0]], (Peeled(FIRST if front else REST),)]


def forall_to_for(reader: Reader, op: ir.Operation) -> list[Handle]:
    made: list[list[Loop]] = []
    for loop in reader.items(op.operands[0], Loop, "a loop that the script has made"):
        tiling: Entry = loop.maker
        tiling.keys.pop("loop", None)
        made.append([Loop(tiling) for size in tiling.keys["sizes"] if size])
        for ops in (ops for ops in reader.matched if loop in ops.loops):
            place = ops.loops.index(loop)
            ops.loops[place : place + 1] = made[-1]
    return list(zip(*made, strict=False))
