"""The counterparts of the steps that make loops, or change them."""

from collections.abc import Callable, Sequence

from tilewright.errors import Refusal
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.tags import tag_of
from tilewright.schedule.conversion.named_ops import loops_by_name
from tilewright.schedule.conversion.to_script.subjects import Loop, Subject, key_of, needs_program
from tilewright.schedule.conversion.to_script.text import OP
from tilewright.schedule.conversion.to_script.writer import Writer
from tilewright.strategy.steps import Fuse, Lower, Peel, Tile, Unroll

# By loop, outermost first: the tile size.
Tiles = dict[int, int]


def tile(writer: Writer, subject: Subject, step: Tile) -> None:
    threaded, serial = _tiles(subject, step)
    tile_using_forall(writer, subject, threaded)
    tile_using_for(writer, subject, serial)


def fuse(writer: Writer, subject: Subject, step: Fuse) -> None:
    """One loop at a time, since a producer goes into a loop through that loop's own slices."""
    view = subject.view("what is fused")
    subject.require_tensors("fuses")
    if step.store_at is not None:
        raise Refusal("MLIR has no sliding windows", "leave out `store_at`")
    threaded, serial = _tiles(subject, step)
    depths = _fused_producers(writer, subject)
    group = [subject, *(producer for producer, _ in depths)]
    inside = {key for key, it in writer.subjects.items() if any(it is one for one in group)}
    for producer, depth in depths:
        if depth > bool(threaded) and not inside.issuperset(producer.readers):
            raise Refusal(
                f"`{producer.name}` is read outside too: MLIR fuses that only on threads",
                "leave it out of `producers`, or use `loop: parallel`",
            )
    if any(depth < bool(threaded) + len(serial) for _, depth in depths):
        serial = dict(sorted(serial.items(), key=lambda item: item[0] in view.carried_loops))
    levels = [*filter(None, [threaded]), *({loop: size} for loop, size in serial.items())]
    for depth, tiles in enumerate(levels, 1):
        (tile_using_forall if tiles is threaded else tile_using_for)(writer, subject, tiles)
        for producer in (producer for producer, deepest in depths if deepest >= depth):
            _fuse_into(writer, producer, subject.loops[-1])
            producer.loops = list(subject.loops)


def _fused_producers(writer: Writer, consumer: Subject) -> list[tuple[Subject, int]]:
    """The last first, each with the number of new loops around it."""
    assert consumer.op is not None
    own = key_of(consumer.op)
    if own not in writer.outcome:  # Nothing used its result.
        return []
    made = set(tag_of(writer.outcome[own]).loops) - set(tag_of(consumer.op).loops)
    found = []
    for key, op in reversed(writer.outcome.items()):
        depth = len(made.intersection(tag_of(op).loops))
        if depth and key != own and key in writer.subjects:
            found.append((writer.subjects[key], depth))
    return found


def _fuse_into(writer: Writer, producer: Subject, loop: Loop | None) -> None:
    if loop is None:
        return
    if producer.readers[1:]:  # MLIR would compute it once for each slice.
        writer.text.add(f"transform.apply_cse to {loop.handle} : {OP}")
    producer.handle, loop.handle = writer.text.call(
        f"structured.fuse_into_containing_op {producer.live} into {loop.handle}",
        producer.name,
        "loop",
        operands=2,
    )


def lower(writer: Writer, subject: Subject, step: Lower) -> None:
    """Tiles of one element, which MLIR can make on tensors too."""
    if step.to not in ("loops", "parallel"):
        raise Refusal(f"MLIR has no op for `to: {step.to}`", "lower to `loops` or `parallel`")
    view = subject.view("the number of its loops")
    ones = Tile(sizes=[1] * view.loop_count, interchange=step.interchange)
    ones = ones.model_copy(update={"loop": "parallel"}) if step.to == "parallel" else ones
    tile(writer, subject, ones)
    subject.handle = None


def unroll(writer: Writer, subject: Subject, step: Unroll) -> None:
    if (loop := _loop_at(subject, step.depth)) is None:
        return
    factor = loop.trips if step.factor == "full" else min(step.factor, loop.trips or step.factor)
    if factor is None:
        raise needs_program("the number of its trips")

    def write() -> None:
        writer.text.add(f"transform.loop.unroll {loop.handle} {{factor = {factor}}} : {OP}")

    _postpone(writer, subject, step, write)


def peel(writer: Writer, subject: Subject, step: Peel) -> None:
    loop = _loop_at(subject, step.depth)
    if loop is None or loop.trips == 1 or not (loop.has_edge or step.front):
        return
    loop.has_edge &= step.front

    def write() -> None:
        typed, main, rest = map(writer.text.fresh, ("for", "loop", "peeled"))
        kind, front = '!transform.op<"scf.for">', " {peel_front = true}" * step.front
        writer.text.add(
            f"{typed} = transform.cast {loop.handle} : {OP} to {kind}",
            f"{main}, {rest} = transform.loop.peel {typed}{front} : ({kind}) -> ({OP}, {OP})",
        )
        loop.handle = main

    _postpone(writer, subject, step, write)


def _postpone(
    writer: Writer, subject: Subject, step: Unroll | Peel, write: Callable[[], None]
) -> None:
    """Once for all the ops in the loop."""
    loop = subject.loops[-step.depth]
    assert loop is not None
    if loop.changed_by is not writer.text.source:
        loop.changed_by = writer.text.source
        writer.postponed.append((len(subject.loops) - step.depth, step, write))


def _loop_at(subject: Subject, depth: int) -> Loop | None:
    if depth > len(subject.loops):
        raise Refusal("no step has made that loop", "match the program's own loop by its name")
    return subject.loops[-depth]


def _tiles(subject: Subject, step: Tile) -> tuple[Tiles, Tiles]:
    """Those on threads, and the others."""
    if step.distribute or step.loop not in ("for", "parallel"):
        key = "`distribute`" if step.distribute else f"`loop: {step.loop}`"
        raise Refusal(f"{key} is not converted", "use `loop: for` or `loop: parallel`")
    if callable(step.sizes):
        raise Refusal("its sizes are a function", "give numbers")
    sizes = dict(enumerate(step.sizes))
    tiles = {loop: sizes[loop] for loop in step.interchange or sizes if sizes.get(loop)}
    if step.loop == "for":
        return {}, tiles
    named = loops_by_name(subject.kinds)
    parallel = range(named[0]) if named else subject.view("what is parallel").parallel_loops
    threaded = {loop: tiles.pop(loop) for loop in list(tiles) if loop in parallel}
    return threaded, tiles


def tile_using_forall(writer: Writer, subject: Subject, tiles: Tiles) -> None:
    if tiles:
        sizes = _listed(
            {loop: _fitted(subject, loop, size)[0] or size for loop, size in tiles.items()}
        )
        subject.handle, loop = writer.text.call(
            f"structured.tile_using_forall {subject.live} tile_sizes {sizes}",
            subject.name,
            "forall",
        )
        subject.loops.append(Loop(loop))
        subject.tiles |= tiles


def tile_using_for(writer: Writer, subject: Subject, tiles: Tiles) -> None:
    fitted = {loop: _fitted(subject, loop, size) for loop, size in tiles.items()}
    kept = {loop: size for loop, (size, _) in fitted.items() if size}
    if kept:
        sizes = _listed(kept)
        order = [*kept, *(loop for loop in range(len(sizes)) if loop not in kept)]
        swapped = "" if list(kept) == sorted(kept) else f" interchange = {order}"
        subject.handle, *handles = writer.text.call(
            f"structured.tile_using_for {subject.live} tile_sizes {sizes}{swapped}",
            subject.name,
            *["loop"] * len(kept),
        )
        for number, handle in zip(kept, handles, strict=True):
            fitted[number][1].handle = handle
    subject.loops += [loop if size else None for size, loop in fitted.values()]
    subject.tiles |= tiles


def _fitted(subject: Subject, loop: int, size: int) -> tuple[int, Loop]:
    """The size to give MLIR, or 0. It makes a dynamic slice of a tile that exceeds its loop."""
    if subject.op is None:
        outer = subject.tiles.get(loop)
        return size, Loop("", outer and -(-outer // size), has_edge=size > 1)
    bounds = Bounds()
    if loop in subject.uncuttable:
        raise Refusal(
            f"loop {loop} is in an index that is no plain sum of loops, which MLIR tiles wrongly",
            "leave that loop whole",
        )
    extent = subject.view("its sizes").sizes(bounds)[loop]
    most = bounds.most(extent)
    if most is not None and most <= size:
        return max(extent.constant or 0, 0), Loop("", 1, has_edge=False)
    return size, Loop("", most and -(-most // size), bounds.multiple_of(extent) % size != 0)


def _listed(tiles: Tiles) -> Sequence[int]:
    return [tiles.get(loop, 0) for loop in range(max(tiles) + 1)]
