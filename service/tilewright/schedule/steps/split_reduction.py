"""The `split_reduction` step: partial results along a new last loop, then a merge."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, Loop, Map, loop_index, projection
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import combiner, identity
from tilewright.ir.edit import before, erase, replace
from tilewright.ir.maps import product
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import (
    Structured,
    body_of,
    index_dimension,
    make_fill,
    make_generic,
    require_structured,
)
from tilewright.ir.tags import name_part, retag, tag_of
from tilewright.ir.types import element_type, is_memref
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.shared.slicing import loop_value
from tilewright.schedule.steps.shared.step_context import StepContext
from tilewright.strategy.steps import SplitReduction


@dataclass(frozen=True)
class Piece:
    """From `start`, the loop's iterations go to `width` partial results, `length` to each."""

    loop: int
    start: Affine
    length: Affine
    width: Affine
    # Neighbouring iterations go to different partial results.
    inner: bool

    def in_order(self, own: Affine, partial: Affine) -> list[Affine]:
        """Something of the old loop and of the new one, the slower of the two first."""
        return [own, partial] if self.inner else [partial, own]

    @property
    def shape(self) -> list[Affine]:
        return self.in_order(self.length, self.width)

    @property
    def size(self) -> Affine:
        return product(self.length, self.width)


def split_reduction(
    op: ir.Operation, step: SplitReduction, context: StepContext
) -> list[ir.Operation]:
    """Continues on the partial op, and on a second one for what the factor leaves over."""
    view, bounds = require_structured(op), Bounds()
    loop = _loop_to_split(view, step)
    combiners = [_combiner_of(view, output) for output in range(len(view.outputs))]
    require_independent(view, bounds)
    size = view.sizes(bounds)[loop]
    _require_affine_indices(view, loop, size)
    if size == 0:
        context.remark(f"loop {loop} is empty, so there is nothing to split")
        return [op]
    factor = min(step.factor, max(1, bounds.most(size) or step.factor))
    if factor < step.factor:
        context.remark(f"loop {loop} has at most {factor} iterations, so the factor is {factor}")
    pieces = [Piece(loop, Affine.of(0), size // factor, Affine.of(factor), step.inner)]
    if bounds.multiple_of(size) % factor:
        pieces.append(Piece(loop, size // factor * factor, Affine.of(1), size % factor, step.inner))
        context.remark(f"a second partial op takes what {factor} leaves over of loop {loop}")

    assert_sizes_agree(op)
    scratch = storage.Scratch(on_tensors=False)
    with before(op):
        partials = []
        for output, (_, kind) in zip(view.outputs, combiners, strict=True):
            scalar = element_type(output.type)
            sizes = _beside(storage.sizes_of(output), Affine.of(factor), step.inner)
            partials.append(scratch.new(sizes, scalar))
            storage.helper(make_fill(build.constant(identity(kind, scalar), scalar), partials[-1]))
        made = [_partial_op(view, piece, partials) for piece in pieces]
        for partial, output, (name, _) in zip(partials, view.outputs, combiners, strict=True):
            merge = name_part(_merge(partial, output, name, step.inner), "merge")
            retag(merge, marker=step.merge_mark, loops=tag_of(op).loops)
        scratch.release()
    erase(op)
    return made


def _loop_to_split(view: Structured, step: SplitReduction) -> int:
    indexed = {loop for results in view.output_maps for result in results for loop in result.loops}
    choices = [loop for loop in view.loops if loop not in indexed]
    if not choices or not view.outputs:
        raise Refusal(
            "it has no loop along which all its outputs are reduced",
            "match a reduction, for example `match: {body: {reduction_position: 0}}`",
        )
    if step.loop is not None and step.loop not in choices:
        raise Refusal(
            f"loop {step.loop} is not one of its reduction loops, which are {choices}",
            f"use for example `loop: {choices[-1]}`",
        )
    return choices[-1] if step.loop is None else step.loop


def _combiner_of(view: Structured, output: int) -> tuple[str, str]:
    """The combining op's name and kind."""
    found = combiner(view, output)
    if found is None:
        raise Refusal(
            f"output {output} is not updated by one associative and commutative op, "
            "so partial results cannot be merged",
            "`tile` keeps the order of its updates",
        )
    return found.op.name, found.kind


def _require_affine_indices(view: Structured, loop: int, size: Affine) -> None:
    for operand, results in enumerate(view.maps):
        if size.constant is None and any(loop in r.loops and r.loop != loop for r in results):
            raise Refusal(
                f"loop {loop} has a dynamic size, and shares an index of operand {operand} "
                "with other terms",
                "split another loop, or give this one a constant size",
            )


def _beside(of_output: list[Affine], of_partial: Affine, inner: bool) -> list[Affine]:
    """Lanes want their partial results side by side in memory, and threads want them apart."""
    return [*of_output, of_partial] if inner else [of_partial, *of_output]


def _partial_op(view: Structured, piece: Piece, partials: list[ir.Value]) -> ir.Operation:
    new_index = loop_index(view.loop_count)
    inputs = [
        _split_input(value, results, piece, new_index)
        for value, results in zip(view.inputs, view.maps, strict=False)
    ]
    outputs = []
    for partial, output in zip(partials, view.outputs, strict=True):
        sizes = _beside(storage.sizes_of(output), piece.width, piece.inner)
        outputs.append(build.subview(partial, [0] * len(sizes), sizes))
    maps = [results for _, results in inputs]
    maps += [tuple(_beside(list(results), new_index, piece.inner)) for results in view.output_maps]
    op = make_generic(
        [value for value, _ in inputs],
        outputs,
        maps,
        view.loop_count + 1,
        view.reduction_loops,
        body_of(view),
    )
    for index_op in require_structured(op).index_ops():
        if index_dimension(index_op) == piece.loop:
            with before(index_op):
                replace(index_op, [_original_index(piece, view.loop_count)])
    return op


def _split_input(
    value: ir.Value, results: Map, piece: Piece, new_index: Affine
) -> tuple[ir.Value, Map]:
    """A dimension that the loop indexes alone becomes two; any other keeps the sum."""
    slow, fast = pair = piece.in_order(loop_index(piece.loop), new_index)
    original = piece.start + slow * piece.shape[1].offset + fast
    indices: list[Affine] = []
    for result in results:
        if result.loop == piece.loop:
            indices += pair
        else:
            indices.append(
                result.substitute(lambda v: original if v == Loop(piece.loop) else Affine.of(v))
            )
    if not is_memref(value) or len(indices) == len(results):
        return value, tuple(indices)
    dimensions = list(
        zip((r.loop == piece.loop for r in results), storage.sizes_of(value), strict=True)
    )
    part = build.subview(
        value,
        [piece.start if is_split else 0 for is_split, _ in dimensions],
        [piece.size if is_split else size for is_split, size in dimensions],
    )
    groups = [piece.shape if is_split else [size] for is_split, size in dimensions]
    return storage.expand(part, groups), tuple(indices)


def _original_index(piece: Piece, new_loop: int) -> ir.Value:
    slow, fast = piece.in_order(loop_value(piece.loop), loop_value(new_loop))
    scaled = build.binary("arith.muli", build.index(slow), build.index(piece.shape[1]))
    return build.binary("arith.addi", scaled, build.index(piece.start + fast))


def _merge(partial: ir.Value, output: ir.Value, name: str, inner: bool) -> ir.Operation:
    """Its loops are the output's dimensions, then the partial results."""
    rank = len(storage.sizes_of(output))
    each = projection(range(rank))
    maps = [tuple(_beside(list(each), loop_index(rank), inner)), each]
    return make_generic(
        [partial], [output], maps, rank + 1, [rank], lambda terms: [build.binary(name, *terms)]
    )
