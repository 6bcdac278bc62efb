"""Prepares a copy of the entry function, so that each op's operands are just what it reads."""

from iree.compiler import ir

from tilewright.graph.invariants import split_off_constant_work
from tilewright.graph.layouts import put_channels_last
from tilewright.graph.narrowing import narrow_exact_weights
from tilewright.graph.nodes import EVERY_RUN, Role, fixed_ops, role_of, through_reshapes
from tilewright.graph.tables import tabulate_index_work
from tilewright.graph.transposed_convolutions import skip_inserted_zeros
from tilewright.graph.transpositions import transpose_after_scaling
from tilewright.ir import storage
from tilewright.ir.bufferization.partial_writes import reaches_every_element
from tilewright.ir.bufferization.preparation import spell_out
from tilewright.ir.constants import Weights
from tilewright.ir.context import clone_module, run_passes
from tilewright.ir.edit import before, body, defining_op, made_by, operations, terminator, walk
from tilewright.ir.entry import find_entry, function_type
from tilewright.ir.structured import make_copy, structured
from tilewright.ir.traits import is_arithmetic
from tilewright.ir.types import is_memref, is_tensor, shape_of
from tilewright.targets import Target

# With these, the order of ops matters beyond what flows from one to the next.
EFFECTS = ("func.call", "vector.print", "bufferization.materialize_in_destination")


def simplified(
    module: ir.Module, entry: str, weights: Weights, target: Target, *, is_rewritten: bool
) -> tuple[ir.Module, ir.Operation] | None:
    """None unless the function is a flow of tensors whose sizes are known."""
    if not _has_plain_signature(find_entry(module, entry)):
        return None
    copy = clone_module(module)
    spell_out(copy.operation)
    function = find_entry(copy, entry)
    if any(op.name == "func.call" for op in walk(function)):
        function.attributes["sym_visibility"] = ir.StringAttr.get("public")
        run_passes(copy.operation, "inline")
        function = find_entry(copy, entry)
    if not _is_a_flow(function):
        return None
    if any(_is_elementwise_on_tensors(op) for op in operations(body(function))):
        run_passes(function, "convert-elementwise-to-linalg")
    for op in operations(body(function)):
        _bring_weights_out(op)
        _start_from_nothing(op)
    if not is_rewritten:
        _rewrite(function, weights, target)
    _give_each_result_a_maker(function)
    return copy, function


def _rewrite(function: ir.Operation, weights: Weights, target: Target) -> None:
    split_off_constant_work(function)
    tabulate_index_work(function)
    skip_inserted_zeros(function)
    transpose_after_scaling(function)
    put_channels_last(function)
    run_passes(function, "cse")
    narrow_exact_weights(function, weights, target)


def _has_plain_signature(function: ir.Operation) -> bool:
    type_ = function_type(function)
    shaped = [*type_.results, *(each for each in type_.inputs if isinstance(each, ir.ShapedType))]
    return bool(type_.results) and all(map(_is_static_tensor, shaped))


def _is_static_tensor(type_: ir.Type) -> bool:
    return isinstance(type_, ir.RankedTensorType) and all(shape_of(type_))


def _is_a_flow(function: ir.Operation) -> bool:
    if len(function.regions[0].blocks) != 1:
        return False
    if any(op.name in EFFECTS or any(map(is_memref, op.results)) for op in walk(function)):
        return False
    # Only tensors pass between kernels, so a loop that also gives a scalar cannot be cut off.
    makers = (op for op in operations(body(function)) if any(map(is_tensor, op.results)))
    return all(_is_static_tensor(result.type) for op in makers for result in op.results)


def _is_elementwise_on_tensors(op: ir.Operation) -> bool:
    return (
        is_arithmetic(op.name) and op.name != "arith.constant" and any(map(is_tensor, op.results))
    )


def _bring_weights_out(op: ir.Operation) -> None:
    """A kernel gets its weights as arguments, also those that are named inside a region."""
    for nested in walk(op)[1:]:
        if nested.name == "arith.constant" and role_of(nested) is Role.WEIGHT:
            nested.move_before(op)


def _start_from_nothing(op: ir.Operation) -> None:
    """An output that the op replaces whole gives it only a shape."""
    outputs = [1] if op.name == "linalg.softmax" else []
    if view := structured(op):
        outputs = [n for n in view.unread_outputs() if reaches_every_element(view, n)]
    for number in outputs:
        old = op.operands[number]
        if not made_by(old, "tensor.empty"):
            with before(op):
                op.operands[number] = storage.empty_like(old)


def _give_each_result_a_maker(function: ir.Operation) -> None:
    """A result is memory of its own, which a kernel fills in every run."""
    last, fixed = terminator(body(function)), fixed_ops(function)
    taken: set[ir.Value] = set()
    for number, value in enumerate(last.operands):
        source = through_reshapes(value)
        maker = defining_op(source)
        if maker is None or maker in fixed or role_of(maker) is Role.REPEATED or source in taken:
            with before(last):
                copy = make_copy(value, storage.empty_like(value))
            copy.attributes[EVERY_RUN] = ir.UnitAttr.get()
            last.operands[number] = copy.result
        taken.add(source)
