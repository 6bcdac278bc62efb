"""Rewrites of how a program gets at its memrefs."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine
from tilewright.ir.bufferization.boundary import TO_TENSOR
from tilewright.ir.edit import ancestors, before, body, create, erase, literal_of, operations, walk
from tilewright.ir.entry import calls_of, function_type, has_body
from tilewright.ir.tags import describe
from tilewright.ir.types import is_memref, shape_of
from tilewright.schedule.scripts.extensions.call import Call

# Where each has its memref. The indices follow it.
TRANSFERS = {"vector.transfer_read": 0, "vector.transfer_write": 1}


def move_offsets(op: ir.Operation, call: Call) -> ir.Operation:
    """The indices that are not constants become a subview's offsets."""
    place = TRANSFERS.get(op.name)
    if place is None or not is_memref(op.operands[place]):
        raise Refusal("it is no vector transfer on a memref", "vectorize and bufferize first")
    whole, layout = op.operands[place], ir.AffineMapAttr(op.attributes["permutation_map"]).value
    if layout != ir.AffineMap.get_minor_identity(layout.n_dims, len(layout.results)):
        call.remarks.append(f"it leaves {describe(op)} as it is: it transposes or broadcasts")
        return op
    is_masked = op.parent is not None and op.parent.name == "vector.mask"
    with before(next(ancestors(op)) if is_masked else op):
        offsets = []
        for number in range(place + 1, place + 1 + layout.n_dims):
            is_constant = literal_of(index := op.operands[number]) is not None
            offsets.append(Affine.of(0 if is_constant else index))
            op.operands[number] = index if is_constant else build.index(0)
        # The view ends where the memref does, so that the same lanes are out of bounds.
        sizes = [size - it for size, it in zip(storage.sizes_of(whole), offsets, strict=True)]
        op.operands[place] = build.subview(whole, offsets, sizes)
    return op


def results_to_arguments(function: ir.Operation, call: Call) -> ir.Operation:
    """All tensors become memrefs, and those of the results come first."""
    signature = _convertible_signature(function)
    buffers = [storage.dense_type(it) for it in (*signature.results, *signature.inputs)]
    block, unit = body(function), ir.UnitAttr.get()
    inputs = list(block.arguments)
    # A block's arguments can only be appended.
    arguments = [block.add_argument(type_, function.location) for type_ in buffers]
    with before(operations(block)[0]):
        for old, new in zip(inputs, arguments[len(signature.results) :], strict=True):
            old.replace_all_uses_with(create(TO_TENSOR, [new], [old.type], restrict=unit).result)
    for _ in inputs:
        block.erase_argument(0)
    for last in [op for op in walk(function) if op.name == "func.return"]:
        with before(last):
            for pair in zip(last.operands, arguments, strict=False):
                name = "bufferization.materialize_in_destination"
                create(name, pair, restrict=unit, writable=unit)
            create("func.return")
        erase(last)
    function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(buffers, []))
    for name in ("arg_attrs", "res_attrs"):
        if name in function.attributes:
            del function.attributes[name]
    return function


def _convertible_signature(function: ir.Operation) -> ir.FunctionType:
    if function.name != "func.func" or not has_body(function):
        raise Refusal("it is no function with a body", "match a `func.func` by its `sym_name`")
    signature = function_type(function)
    are_tensors = all(isinstance(it, ir.RankedTensorType) for it in signature.inputs)
    if not are_tensors or not all(map(_is_static_tensor, signature.results)):
        reason = "it must take only tensors, and return only tensors of static sizes"
        raise Refusal(reason, "use `bufferization.one_shot_bufferize`")
    if calls_of(function):
        raise Refusal("its callers would not fit it", "match only the entry, by its `sym_name`")
    return signature


def _is_static_tensor(type_: ir.Type) -> bool:
    return isinstance(type_, ir.RankedTensorType) and None not in shape_of(type_)
