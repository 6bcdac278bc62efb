"""Refuses what is valid MLIR but cannot be compiled here, or is past a limit."""

import math

from iree.compiler import ir

from tilewright.errors import InputError, LimitError, suggestion
from tilewright.frontends.text.known_ops import known_ops, lowering_hint
from tilewright.ir.affine import NotAffineError
from tilewright.ir.analysis.alias import own_accesses
from tilewright.ir.constants import resource_name
from tilewright.ir.declared import DECLARED
from tilewright.ir.edit import arguments_of, integers, users, walk
from tilewright.ir.entry import callee_name, functions_by_name, has_body
from tilewright.ir.ops.externals import EXTERNALS
from tilewright.ir.structured import structured
from tilewright.ir.tags import error_at, written_name
from tilewright.ir.traits import VIEWS
from tilewright.ir.types import DTYPES, DYNAMIC, element_bytes, is_float, is_tensor, shape_of
from tilewright.settings import limits, passed_limit

# By the start of their names: ops of the accepted dialects that are not, and what to write instead.
REFUSED = {
    "memref.dma_": "use `memref.copy`",
    "vector.vscale": "use vectors of a fixed size",
    "arith.scaling_": "use `arith.extf` or `arith.truncf`, and multiply",
    "func.constant": "call the function by its name",
    "func.call_indirect": "call the function by its name",
}
FURTHER_TYPES = "those integers with a sign, i2, i4, f4, f6, f8, and complex f32 and f64"
TOP_LEVEL_OPS = ("func.func", "memref.global")
MAX_RANK = 32
# The attributes that hold a loop's constant steps.
STEPS = {"affine.for": "step", "affine.parallel": "steps", "scf.forall": "staticStep"}


def check_supported(module: ir.Module) -> None:
    if not len(module.body.operations):
        raise InputError.at("ir", "the program is empty\nsend a `func.func @name(...) {...}`", 1, 1)
    accepted = {name for name in known_ops() if not name.startswith(tuple(REFUSED))}
    declared = functions_by_name(module)
    seen: set[ir.Type] = set()
    for op in walk(module.operation)[1:]:
        _check_name(op, accepted)
        for type_ in _types(op):
            if type_ not in seen and (fault := _fault(type_)):
                raise error_at(op, f"`{written_name(op)}` uses {type_}: {fault}")
            if type_ not in seen and (fault := _size_fault(type_)):
                raise error_at(op, f"`{written_name(op)}` uses {type_}: {fault}", LimitError)
            seen.add(type_)
        _check_details(op, declared)
    for top in module.body.operations:
        if top.operation.name not in TOP_LEVEL_OPS:
            hint = "put it in a `func.func @name(...) {...}`"
            raise error_at(top.operation, f"`{top.operation.name}` stands in no function\n{hint}")


def _check_name(op: ir.Operation, accepted: set[str]) -> None:
    if op.name in accepted and op.name != "builtin.module":
        return
    hints = (hint for start, hint in REFUSED.items() if op.name.startswith(start))
    hint = next(hints, lowering_hint(op.name))
    raise error_at(op, f"`{written_name(op)}` is not supported\n{hint}")


def _types(op: ir.Operation) -> list[ir.Type]:
    """The types that the op brings into the program."""
    if op.name == "memref.global":
        return [ir.TypeAttr(op.attributes["type"]).value]
    if _is_row_buffer(op):
        rows = ir.MemRefType(op.result.type)
        vector = ir.VectorType(rows.element_type)
        return [vector, ir.MemRefType.get([*rows.shape, *vector.shape], vector.element_type)]
    return [value.type for value in (*op.results, *arguments_of(op))]


def _is_row_buffer(op: ir.Operation) -> bool:
    """A memref of vectors that is only loaded and stored, as `lowering` makes them."""
    if op.name not in ("memref.alloca", "vector.type_cast"):
        return False
    rows = ir.MemRefType(op.result.type)
    is_plain = rows.has_static_shape and isinstance(rows.element_type, ir.VectorType)
    accesses = ("memref.load", "memref.store", "vector.type_cast")
    return is_plain and all(user.name in accesses for user in users(op.result))


def _fault(type_: ir.Type) -> str | None:
    if not isinstance(type_, ir.ShapedType):
        if str(type_) in DTYPES:
            return None
        if str(type_) in DECLARED:
            return f"`{type_}` is supported in scalars, tensors and a function's own memrefs"
        if str(type_).startswith("!"):
            return f"it belongs to another dialect\n{lowering_hint(str(type_))}"
        return (
            f"`{type_}` is not supported\nthe scalar types are {', '.join(DTYPES)}, {FURTHER_TYPES}"
        )
    if isinstance(type_.element_type, ir.ShapedType):
        return "elements must be scalars\nadd the element's dimensions to the shape"
    return _fault(type_.element_type) or _layout_fault(type_)


def _layout_fault(type_: ir.ShapedType) -> str | None:
    if isinstance(type_, ir.VectorType) and type_.scalable:
        return "scalable vectors are not supported\ngive the vector a fixed size"
    if isinstance(type_, ir.RankedTensorType) and type_.encoding is not None:
        return "sparse and other encodings are not supported\nuse a dense tensor"
    if isinstance(type_, ir.MemRefType):
        try:
            with type_.context.attach_diagnostic_handler(lambda _: True):
                type_.get_strides_and_offset()
        except RuntimeError:
            return "its layout has no strides\nuse a `strided<[...]>` layout"
    return None


def _size_fault(type_: ir.Type) -> str | None:
    if not isinstance(type_, ir.ShapedType) or not type_.has_rank:
        return None
    if type_.rank > MAX_RANK:
        return f"it has more dimensions than the limit of {MAX_RANK}\ncollapse some"
    # A size of 0 does not excuse the others: strides are still their product.
    elements = math.prod(size or 1 for size in shape_of(type_))
    if isinstance(type_, ir.VectorType):
        if limit := passed_limit("max_vector_elements", elements):
            return f"it has more elements than {limit}\nloop over smaller vectors"
    elif elements * element_bytes(type_) > limits().max_buffer_bytes:
        return f"it has more bytes than {limits().describe('max_buffer_bytes')}\nuse smaller sizes"
    return None


def _check_details(op: ir.Operation, declared: dict[str, ir.Operation]) -> None:
    if op.name == "func.call":
        _check_callee(op, declared[callee_name(op)])
    elif op.name == "arith.constant":
        _check_constant(op, op.attributes["value"])
    elif op.name == "memref.global" and "initial_value" in op.attributes:
        _check_constant(op, op.attributes["initial_value"])
    elif op.name == "bufferization.to_buffer" and "read_only" in op.attributes:
        _check_read_only(op.result)
    elif op.name in STEPS:
        _check_steps(op)
    elif op.name.startswith("linalg.") and op.name != "linalg.yield":
        _check_linalg(op)


def _check_steps(loop: ir.Operation) -> None:
    name = STEPS[loop.name]
    steps = (
        [ir.IntegerAttr(loop.attributes[name]).value] if name == "step" else integers(loop, name)
    )
    for step in steps:
        if step <= 0 and step != DYNAMIC:
            raise error_at(loop, f"the step is {step}\nstep by a positive number")


def _check_read_only(buffer: ir.Value) -> None:
    for user in users(buffer):
        if user.name in VIEWS:
            _check_read_only(user.results[0])
        elif user.name not in ("func.call", "memref.dealloc") and any(
            access.writes and access.buffer == buffer for access in own_accesses(user)
        ):
            message = f"`{user.name}` writes to a tensor's buffer\ndrop `read_only`, to get a copy"
            raise error_at(user, message)


def _check_linalg(op: ir.Operation) -> None:
    for type_ in (operand.type for operand in op.operands):
        if isinstance(type_, ir.VectorType | ir.UnrankedMemRefType | ir.UnrankedTensorType):
            hint = "pass ranked memrefs or tensors, or scalars"
            raise error_at(op, f"`{written_name(op)}` cannot take {type_}\n{hint}")
    if op.name == "linalg.softmax":
        source, output = op.operands
        if not is_float(source.type):
            raise error_at(op, "`linalg.softmax` cannot take integers\ncast them to floats first")
        if is_tensor(source) != is_tensor(output):
            raise error_at(op, "`linalg.softmax` mixes a tensor and a memref\npass two of one kind")
    if op.name in ("linalg.generic", "linalg.elementwise"):
        try:
            structured(op)
        except NotAffineError as error:
            raise error_at(op, f"{error}\nindex with sums of loops times constants") from None


def _check_callee(call: ir.Operation, callee: ir.Operation) -> None:
    name = callee_name(call)
    if has_body(callee):
        return
    if name not in EXTERNALS:
        hint = f"define it, or call one of the runtime's: {suggestion(name, EXTERNALS)}"
        raise error_at(call, f"`func.call` of the unknown external function `{name}`\n{hint}")
    if str(callee.attributes["function_type"]) not in EXTERNALS[name]:
        hint = f"declare it as `func.func private @{name}{EXTERNALS[name][0]}`"
        raise error_at(callee, f"`{name}` has another type\n{hint}")


def _check_constant(op: ir.Operation, value: ir.Attribute) -> None:
    if resource_name(value) is None and not _is_plain(value):
        raise error_at(op, f"`{op.name}` holds a sparse constant\nwrite it as `dense<...>`")


def _is_plain(value: ir.Attribute) -> bool:
    kinds = ir.IntegerAttr | ir.BoolAttr | ir.FloatAttr | ir.DenseElementsAttr | ir.UnitAttr
    return isinstance(value, kinds)
