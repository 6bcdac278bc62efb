"""`collapse`: runs of neighbouring loops become one loop each."""

import itertools
import math

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, Map, loop_index
from tilewright.ir.edit import before, replace
from tilewright.ir.structured import (
    Structured,
    body_of,
    index_dimension,
    make_generic,
    require_structured,
)
from tilewright.ir.types import shape_of
from tilewright.schedule.scripts.extensions.call import Call, integer_list
from tilewright.schedule.steps.shared.slicing import loop_value

FEWER = "collapse fewer loops, or interchange them first"
Groups = list[list[int]]


def collapse(op: ir.Operation, call: Call) -> ir.Operation:
    view = require_structured(op)
    groups = _groups(view, call.attributes.get("reassociation"))
    layouts = [_layout(view, number, groups) for number in range(len(view.operands))]
    if view.index_ops() and None in view.static_sizes():
        raise Refusal("it reads the indices of loops whose sizes are dynamic", "give it sizes")
    ranks = [[rank for _, rank in layout] for layout in layouts]
    operands = [
        storage.collapse(operand, runs) if _merges(runs) else operand
        for operand, runs in zip(view.operands, ranks, strict=True)
    ]
    maps = [tuple(index for index, _ in layout) for layout in layouts]
    reductions = [n for n, group in enumerate(groups) if group[0] in view.reduction_loops]
    inputs, outputs = operands[: len(view.inputs)], operands[len(view.inputs) :]
    collapsed = make_generic(inputs, outputs, maps, len(groups), reductions, body_of(view))
    _recover_indices(require_structured(collapsed), groups, view.static_sizes())
    made = zip(collapsed.results, view.outputs, ranks[len(inputs) :], strict=False)
    replace(op, [_expanded(*each) for each in made])
    return collapsed


def _merges(ranks: list[int]) -> bool:
    return any(rank > 1 for rank in ranks)


def _groups(view: Structured, given: ir.Attribute | None) -> Groups:
    groups = [integer_list(it) for it in given] if isinstance(given, ir.ArrayAttr) else []
    if not all(groups) or list(itertools.chain(*groups)) != list(view.loops):
        hint = "name each loop once and in order, as in [[0, 1], [2]]"
        raise Refusal(f"{groups} are not groups of its {view.loop_count} loops", hint)
    for group in groups:
        if len({loop in view.reduction_loops for loop in group}) > 1:
            raise Refusal(f"the loops {group} are not all parallel, or all reductions", FEWER)
    return groups


def _layout(view: Structured, operand: int, groups: Groups) -> list[tuple[Affine, int]]:
    """For each dimension that the operand will have: its index, and how many old ones it is."""
    sizes, value = view.static_sizes(), view.operands[operand]
    group_of = {loop: number for number, group in enumerate(groups) for loop in group}
    # A loop of one trip adds nothing to a window's index once it is merged into others.
    is_idle = [sizes[loop] == 1 and len(groups[group_of[loop]]) > 1 for loop in view.loops]
    busy = [0 if is_idle[loop] else loop_index(loop) for loop in view.loops]
    results = [it if it.loop is not None else it.at(busy) for it in view.maps[operand]]
    for old, new, extent in zip(view.maps[operand], results, shape_of(value.type), strict=True):
        if new != old and new.loop is not None and (extent is None or extent != sizes[new.loop]):
            hint = "slice it to the static size that is read"
            raise Refusal(f"the windows may not cover all of operand {operand}", hint)
    renumbered = [loop_index(group_of[loop]) for loop in view.loops]
    layout = []
    dimensions = zip(results, shape_of(value.type), strict=True)
    for number, run in itertools.groupby(dimensions, lambda it: _merged_group(it[0], groups)):
        indices, extents = zip(*run, strict=True)
        if number is None:
            layout += [(index.at(renumbered), 1) for index in indices]
        elif set(extents) == {1} and all(is_idle[loop] for it in indices for loop in it.loops):
            is_whole = all(is_idle[loop] for loop in groups[number])
            layout.append((loop_index(number) if is_whole else Affine.of(0), len(indices)))
        elif _spans(indices, groups[number], sizes):
            layout.append((loop_index(number), len(indices)))
        else:
            loops = groups[number]
            reason = f"the loops {loops} do not go through operand {operand} element by element"
            raise Refusal(reason, FEWER)
    if len(layout) < len(results) and not storage.is_dense(value.type):
        raise Refusal(f"operand {operand} has a layout", "collapse before tiling or bufferizing")
    return layout


def _merged_group(index: Affine, groups: Groups) -> int | None:
    merged = (n for n, group in enumerate(groups) if len(group) > 1 and index.loops & set(group))
    return next(merged, None)


def _spans(indices: Map, group: list[int], sizes: list[int | None]) -> bool:
    """Whether these dimensions are the group's loops in their order, but for those of one trip."""
    loops = [index.loop for index in indices]
    return loops == [loop for loop in group if sizes[loop] != 1 or loop in loops]


def _recover_indices(collapsed: Structured, groups: Groups, sizes: list[int | None]) -> None:
    for op in collapsed.index_ops():
        loop = index_dimension(op)
        number = next(n for n, group in enumerate(groups) if loop in group)
        inner = math.prod(sizes[later] or 1 for later in groups[number] if later > loop)
        with before(op):
            replace(op, [build.index(loop_value(number) // inner % (sizes[loop] or 1))])


def _expanded(result: ir.Value, output: ir.Value, ranks: list[int]) -> ir.Value:
    if not _merges(ranks):
        return result
    known = zip(storage.sizes_of(output), shape_of(output.type), strict=True)
    sizes = iter([build.index(size) if static is None else static for size, static in known])
    return storage.expand(result, [list(itertools.islice(sizes, rank)) for rank in ranks])
