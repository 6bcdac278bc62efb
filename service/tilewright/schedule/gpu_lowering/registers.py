"""Keeps a block's tile in its threads' registers while each of them touches only its own part.

That is so for an accumulator through the loop that sums into it, and from the fill before that loop
to the elementwise ops after it, if all of them give the same elements to the same threads.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, gpu, storage
from tilewright.ir.analysis.alias import Access, accesses, all_users, may_share_root, own_accesses
from tilewright.ir.analysis.backing import root
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import (
    add_block,
    after,
    ancestors,
    attributes_of,
    before,
    body,
    clone,
    create,
    defining_op,
    erase,
    inside,
    is_defined_inside,
    made_by,
    operand_groups,
    owner_op,
    replace,
    segments,
    users,
)
from tilewright.ir.structured import make_copy, require_structured
from tilewright.ir.traits import ALLOCATIONS, BOOKKEEPING, POISON, READ, TRANSFERS, WRITE
from tilewright.ir.types import element_type, shape_of
from tilewright.ir.views import ranges_of
from tilewright.ir.warp_ops import Tile, warp_op
from tilewright.schedule.vector_lowering.transfers import vector_of

Namer = Callable[[ir.Value], Hashable]
Copier = Callable[[ir.Value], ir.Value]


class Varies(Exception):
    """The part that a thread touches is not the same throughout the block's work."""


@dataclass(frozen=True)
class Use:
    access: Access
    # The op of the block's own body that holds it.
    statement: ir.Operation
    # Equal for uses in which each thread touches the same elements. None if that is not known.
    part: Hashable | None


def keep_in_registers(blocks: ir.Operation) -> None:
    bounds = Bounds()
    by_buffer: dict[ir.Value, list[Use]] = defaultdict(list)
    for statement in gpu.statements(blocks):
        for access in accesses(statement):
            if access.buffer is not None and access.op.name != "memref.dealloc":
                part = _part(access, blocks, bounds)
                by_buffer[root(access.buffer)].append(Use(access, statement, part))

    for buffer, uses in by_buffer.items():
        if any(other != buffer and may_share_root(other, buffer) for other in by_buffer):
            continue
        for run in _runs(uses):
            is_last = run[-1] is uses[-1] and is_defined_inside(buffer, blocks)
            _privatize(run, blocks, stores=not is_last)
    for buffer in by_buffer:
        if gpu.is_shared(buffer) and all(op.name in BOOKKEEPING for op in all_users(buffer)):
            for op in dict.fromkeys([*reversed(all_users(buffer)), owner_op(buffer)]):
                erase(op)


def _runs(uses: list[Use]) -> list[list[Use]]:
    """The longest rows of statements in which all uses are of one part, where that gains."""
    statements = [list(group) for _, group in itertools.groupby(uses, lambda use: use.statement)]

    def common_part(group: list[Use]) -> Hashable | None:
        return group[0].part if len({use.part for use in group}) == 1 else None

    runs = (
        [use for group in groups for use in group]
        for part, groups in itertools.groupby(statements, common_part)
        if part is not None
    )
    return [
        run
        for run in runs
        if any(use.access.writes for use in run)
        and (run[0].statement != run[-1].statement or not gpu.level_of(run[0].statement))
    ]


def _mapped_loops(op: ir.Operation) -> list[ir.Operation]:
    """The loops of warps and threads right around the op, outermost first."""
    around = itertools.takewhile(lambda it: gpu.level_of(it) in ("warps", "threads"), ancestors(op))
    return list(around)[::-1]


def _part(access: Access, blocks: ir.Operation, bounds: Bounds) -> Hashable | None:
    op, loops = access.op, _mapped_loops(access.op)
    if not loops or gpu.scope_of(loops[0]) != "blocks" or not _has_one_tile_each(loops, bounds):
        return None
    names: dict[ir.Value, Hashable] = {}

    def name(value: ir.Value | int) -> Hashable:
        if not isinstance(value, ir.Value) or not is_defined_inside(value, blocks):
            return value
        if value not in names:
            names[value] = _computation(value, blocks, name)
        return names[value]

    try:
        shape = []
        for depth, loop in enumerate(loops):
            for number, span in enumerate(ranges_of(loop)):
                shape.append(
                    (gpu.level_of(loop), name(span.start), name(span.stop), name(span.step))
                )
                names[span.index] = depth, number
        if op.name in TRANSFERS and gpu.level_of(loops[-1]) == "threads":
            return *shape, *map(name, _place(op) + _masks(op)), *_transfer_form(op)
        is_tile = _is_warps_tile(access, bounds)
        return (*shape, name(access.buffer)) if is_tile and access.buffer else None
    except Varies:
        return None


def _computation(value: ir.Value, blocks: ir.Operation, name: Namer) -> Hashable:
    op = defining_op(value)
    if owner_op(value) == blocks or (op and op.name in ALLOCATIONS and op.parent == blocks):
        return value
    if op is None or len(op.regions) or own_accesses(op) or op.name in ALLOCATIONS:
        raise Varies
    position = list(op.results).index(ir.OpResult(value))
    return op.name, position, value.type, *attributes_of(op).items(), *map(name, op.operands)


def _has_one_tile_each(loops: list[ir.Operation], bounds: Bounds) -> bool:
    blocks = gpu.block_loop_of(loops[0])
    assert blocks is not None
    available = gpu.threads_of(blocks, bounds)
    for loop in loops:
        each = gpu.WARP if gpu.level_of(loop) == "warps" else 1
        if math.prod(gpu.most_trips(loop, bounds) or ()) * each > available:
            return False
        available = each
    return True


def _place(transfer: ir.Operation) -> list[ir.Value]:
    """The buffer and the indices."""
    groups = operand_groups(transfer)
    (buffer,), indices = groups[:2] if transfer.name == READ else groups[1:3]
    return [buffer, *indices]


def _masks(transfer: ir.Operation) -> list[ir.Value]:
    return operand_groups(transfer)[3]


def _transfer_form(transfer: ir.Operation) -> tuple[Hashable, ...]:
    """Lanes that are clipped at the buffer's end would have to read as their padding."""
    if "false" in str(transfer.attributes["in_bounds"]):
        raise Varies
    order = ir.AffineMapAttr(transfer.attributes["permutation_map"]).value
    is_in_order = sorted(map(str, order.results)) == list(map(str, order.results))
    if _masks(transfer) and not is_in_order:
        raise Varies
    return vector_of(transfer).type, order


def _is_warps_tile(access: Access, bounds: Bounds) -> bool:
    """Whether a warp's op touches the operand as it does its output."""
    if gpu.BY_WARP not in access.op.attributes:
        return False
    view = require_structured(access.op)
    try:
        is_tile = isinstance(warp_op(view, bounds), Tile)
    except Refusal:
        return False
    numbers = [n for n, operand in enumerate(view.operands) if operand == access.buffer]
    return is_tile and all(view.maps[n] == view.maps[-1] for n in numbers)


def _privatize(run: list[Use], blocks: ir.Operation, *, stores: bool) -> None:
    first = run[0].access
    is_transfer = first.op.name in TRANSFERS
    assert first.buffer is not None
    bounds = Bounds()
    shape = (
        shape_of(vector_of(first.op).type)
        if is_transfer
        else [bounds.most(size) for size in bounds.sizes(first.buffer)]
    )
    with before(run[0].statement):
        space, sizes = ir.Attribute.parse(gpu.PRIVATE), [size or 1 for size in shape]
        private = build.alloc(
            sizes, element_type(first.buffer.type), stack=True, memory_space=space
        )
        if not is_transfer:
            owner_op(private).attributes[gpu.BY_WARP] = ir.UnitAttr.get()
        if first.reads or not gpu.level_of(run[0].statement):
            _move(first, private, blocks, inward=True)
    if stores:
        with after(run[-1].statement):
            _move(first, private, blocks, inward=False)
    for use in run:
        (_redirect_transfer if is_transfer else _redirect_operand)(use.access, private)


def _move(access: Access, private: ir.Value, blocks: ir.Operation, *, inward: bool) -> None:
    """New loops like those around the access, in which each thread loads or stores its part."""
    made: dict[ir.Value, ir.Value] = {}

    def again(value: ir.Value) -> ir.Value:
        op = defining_op(value)
        if value in made or op is None or op.name in ALLOCATIONS:
            return made.get(value, value)
        if is_defined_inside(value, blocks):
            for operand in op.operands:
                again(operand)
            clone(op, made)
        return made.get(value, value)

    def nest(loops: list[ir.Operation]) -> None:
        if not loops:
            (_move_vector if access.op.name in TRANSFERS else _move_tile)(
                access, private, again, inward
            )
            return
        loop = create(
            "scf.forall", [*map(again, loops[0].operands)], [], 1, **attributes_of(loops[0])
        )
        with inside(block := add_block(loop, body(loops[0]).arguments.types)):
            add_block(create("scf.forall.in_parallel", regions=1), [])
        made.update(zip(body(loops[0]).arguments, block.arguments, strict=True))
        with inside(block):
            nest(loops[1:])

    nest(_mapped_loops(access.op))


def _move_vector(access: Access, private: ir.Value, again: Copier, inward: bool) -> None:
    place, masks = (list(map(again, part(access.op))) for part in (_place, _masks))
    rank, type_ = len(place) - 1, vector_of(access.op).type
    form = {key: access.op.attributes[key] for key in ("in_bounds", "permutation_map")}
    if inward:
        padding = build.constant(0, element_type(type_))
        form["operandSegmentSizes"] = segments(1, rank, 1, len(masks))
        _store(create(READ, [*place, padding, *masks], [type_], 0, **form).result, private)
    else:
        form["operandSegmentSizes"] = segments(1, 1, rank, len(masks))
        create(WRITE, [_load(private), *place, *masks], [], 0, **form)


def _load(private: ir.Value) -> ir.Value:
    shape = ir.ShapedType(private.type).shape
    type_ = ir.VectorType.get(shape, element_type(private.type))
    return create("vector.load", [private, *(build.index(0) for _ in shape)], [type_]).result


def _store(vector: ir.Value, private: ir.Value) -> None:
    create("vector.store", [vector, private, *(build.index(0) for _ in shape_of(private.type))])


def _redirect_transfer(access: Access, private: ir.Value) -> None:
    op = access.op
    with before(op):
        if op.name != READ:
            _store(op.operands[0], private)
            erase(op)
            return
        vector, (_, _, (padding,), masks) = _load(private), operand_groups(op)
        if masks and users(op.result) and not made_by(padding, POISON):
            filler = create("vector.broadcast", [padding], [vector.type]).result
            vector = build.select(masks[0], vector, filler)
    replace(op, [vector])


def _part_like(private: ir.Value, view: ir.Value) -> ir.Value:
    return build.subview(private, [0] * len(shape_of(view.type)), storage.sizes_of(view))


def _move_tile(access: Access, private: ir.Value, again: Copier, inward: bool) -> None:
    assert access.buffer is not None
    view = again(access.buffer)
    part = _part_like(private, view)
    copy = make_copy(view, part) if inward else make_copy(part, view)
    copy.attributes[gpu.BY_WARP] = ir.UnitAttr.get()


def _redirect_operand(access: Access, private: ir.Value) -> None:
    for number, operand in enumerate(access.op.operands):
        if operand == access.buffer:
            with before(access.op):
                access.op.operands[number] = _part_like(private, operand)
