"""Goes through a script as the interpreter would, and has each op translated."""

from collections.abc import Callable, Sequence

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir.edit import body, operations, terminator
from tilewright.schedule.conversion.to_steps import finding, housekeeping, rewriting
from tilewright.schedule.conversion.to_steps.handles import Handle, Scope, Unknown
from tilewright.schedule.conversion.to_steps.reader import Reader
from tilewright.schedule.scripts.running import further_arguments
from tilewright.settings import limits

AS_IT_IS = "leave it out, or give the script itself as the strategy"


def read_all(reader: Reader) -> None:
    script = reader.script
    root, *others = body(script.entry).arguments
    reader.handles[root] = (Scope(),)
    for argument, kind in zip(others, further_arguments(script), strict=True):
        reader.handles[argument] = (finding.ops_of(reader, {"op": [kind]}),)
    if script.ops:  # They may stand in a `transform.sequence` of their own.
        given = [reader.handles[argument] for argument in (root, *others)]
        reader.handles.update(zip(script.ops[0].block.arguments, given, strict=False))
    _read(reader, script.ops)
    reader.idle += [name for _, name in script.patterns_left_out()]
    if script.handover is not None:
        reader.remark("the back end lowers to LLVM, so the steps end where the script starts to")


def _read(reader: Reader, ops: Sequence[ir.Operation]) -> None:
    for op in ops:
        source = reader.script.source_of(op)
        translate = TRANSLATIONS.get(source.name.removeprefix("transform."))
        if translate is None and housekeeping.NEED_NO_STEP.fullmatch(source.name):
            translate = housekeeping.without_step
        if translate is None:
            raise source.error(f"has no step\n{AS_IT_IS}")
        reader.ops_read += 1
        if reader.ops_read > limits().max_strategy_nodes:
            raise source.error(f"makes more steps than {limits().describe('max_strategy_nodes')}")
        try:
            handles = translate(reader, op)
        except Refusal as refusal:
            raise source.error(f"cannot be written as a step: {refusal}") from None
        for number, result in enumerate(op.results):
            reader.handles[result] = handles[number] if handles[number:] else (Unknown(source),)


def _call(reader: Reader, op: ir.Operation, block: ir.Block) -> list[Handle]:
    for argument, value in zip(block.arguments, op.operands, strict=False):
        reader.handles[argument] = reader.handles[value]
    _read(reader, operations(block)[:-1])
    return [reader.handles[value] for value in terminator(block).operands]


def _include(reader: Reader, op: ir.Operation) -> list[Handle]:
    return _call(reader, op, reader.sequence(op.attributes["target"]))


def _foreach_match(reader: Reader, op: ir.Operation) -> list[Handle]:
    matchers, actions = (ir.ArrayAttr(op.attributes[key]) for key in ("matchers", "actions"))
    found = [finding.matched_by(reader, op, matcher) for matcher in matchers]
    for handle, action in zip(found, actions, strict=True):
        block = reader.sequence(action)
        reader.handles[block.arguments[0]] = handle
        _read(reader, operations(block)[:-1])
    return [reader.handles[op.operands[0]]]


def _region(reader: Reader, op: ir.Operation) -> list[Handle]:
    """A step applies to each of its ops, so the body of a `foreach` is read once."""
    if not len(op.operands):
        reader.handles[body(op).arguments[0]] = (Scope(),)
    return _call(reader, op, body(op))


TRANSLATIONS: dict[str, Callable[[Reader, ir.Operation], list[Handle]]] = {
    "apply_patterns": housekeeping.apply_patterns,
    "apply_registered_pass": housekeeping.apply_registered_pass,
    "bufferization.one_shot_bufferize": housekeeping.bufferize,
    "cast": finding.same_handle,
    "collect_matching": finding.collect_matching,
    "foreach": _region,
    "foreach_match": _foreach_match,
    "get_operand": finding.get_operand,
    "get_parent_op": finding.get_parent_op,
    "get_producer_of_operand": finding.get_producer_of_operand,
    "include": _include,
    "loop.forall_to_for": rewriting.forall_to_for,
    "loop.peel": rewriting.peel,
    "loop.unroll": rewriting.unroll,
    "merge_handles": finding.merge_handles,
    "param.constant": finding.constant,
    "sequence": _region,
    "split_handle": finding.split_handle,
    "structured.convert_conv2d_to_img2col": rewriting.im2col,
    "structured.convert_to_loops": rewriting.convert_to_loops,
    "structured.decompose_interface": rewriting.decompose,
    "structured.fuse": rewriting.fuse,
    "structured.fuse_into_containing_op": rewriting.fuse_into_containing_op,
    "structured.generalize": rewriting.generalize,
    "structured.interchange": rewriting.interchange,
    "structured.match": finding.match,
    "structured.pack": rewriting.pack,
    "structured.pack_greedily": rewriting.pack,
    "structured.pack_transpose": rewriting.pack_transpose,
    "structured.pad": rewriting.pad,
    "structured.promote": rewriting.promote,
    "structured.promote_tensor": rewriting.promote_tensor,
    "structured.split_reduction": rewriting.split_reduction,
    "structured.tile_reduction_using_for": rewriting.tile_reduction,
    "structured.tile_reduction_using_forall": rewriting.tile_reduction,
    "structured.tile_using_for": rewriting.tile_using_for,
    "structured.tile_using_forall": rewriting.tile_using_forall,
    "structured.vectorize": rewriting.vectorize,
    "structured.vectorize_children_and_apply_patterns": rewriting.vectorize_children,
}
