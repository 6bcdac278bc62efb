"""Gives a scheduled kernel the form in which the driver calls it.

It then takes buffers only, its outputs among them. What it computes from constant arguments alone,
such as packed weights, goes into a second function that runs once.
"""

from typing import Literal

from iree.compiler import ir
from pydantic import BaseModel

from tilewright.graph.nodes import with_makers
from tilewright.ir import build, storage
from tilewright.ir.analysis.alias import accesses
from tilewright.ir.analysis.backing import root
from tilewright.ir.bufferization import bufferize
from tilewright.ir.bufferization.boundary import TO_BUFFER, TO_TENSOR, owner_of
from tilewright.ir.constant_buffers import is_constant_buffer
from tilewright.ir.context import verify
from tilewright.ir.edit import (
    add_block,
    before,
    body,
    clone,
    create,
    defining_op,
    erase,
    free_values,
    operations,
    replace,
    symbol_name,
    users,
    walk,
)
from tilewright.ir.traits import VIEWS
from tilewright.ir.types import element_type, is_memref, is_tensor

ON_BUFFERS = {"tensor.extract": "memref.load", "tensor.dim": "memref.dim"}

Kind = Literal["input", "output", "prepared"]


class Parameter(BaseModel):
    kind: Kind
    # Among the kernel's inputs, its outputs or its prepared buffers.
    number: int
    type: str
    # None for a scalar.
    shape: list[int] | None
    element: str


class Function(BaseModel):
    name: str
    parameters: list[Parameter]


class Convention(BaseModel):
    run: Function
    prepare: Function | None = None

    @property
    def functions(self) -> list[Function]:
        """In the order in which they run."""
        return [self.prepare, self.run] if self.prepare else [self.run]


def convert(module: ir.Module, function: ir.Operation) -> Convention:
    """Replaces the function. All the module's symbols start with its name afterwards."""
    with module.context, ir.Location.unknown():
        name = symbol_name(function)
        bufferize(function)
        _make_symbols_own(module, name)
        *ops, last = operations(body(function))
        outputs = [owner_of(value) or value for value in last.operands]
        prepared, once = _prepared(ops, set(outputs))
        parameters: dict[ir.Value, tuple[Kind, int]] = {}
        kinds: dict[Kind, list[ir.Value]] = {
            "input": list(body(function).arguments),
            "prepared": prepared,
            "output": outputs,
        }
        for kind, values in kinds.items():
            parameters |= {value: (kind, n) for n, value in enumerate(values)}
        working = [op for op in ops if _does_work(op, parameters)]
        every_time = [op for op in working if op not in once]
        convention = Convention(run=_extract(function, name, every_time, parameters))
        if once:
            chosen = [op for op in working if op in once]
            convention.prepare = _extract(function, f"{name}.prepare", chosen, parameters)
        erase(function)
        verify(module)
        return convention


def _make_symbols_own(module: ir.Module, name: str) -> None:
    for op in operations(module.body):
        if op.name == "memref.global":
            old = symbol_name(op)
            ir.SymbolTable.replace_all_symbol_uses(old, f"{name}.{old}", module.operation)
            ir.SymbolTable.set_symbol_name(op, f"{name}.{old}")


def _does_work(op: ir.Operation, parameters: dict[ir.Value, tuple[Kind, int]]) -> bool:
    """The other ops make values, and come along with whatever uses those."""
    if op.name == "memref.dealloc":
        return root(op.operands[0]) not in parameters
    return not op.results or len(op.regions) > 0 or _touches_memory(op)


def _touches_memory(op: ir.Operation) -> bool:
    return op.name not in VIEWS and op.name != TO_TENSOR and bool(accesses(op))


def _prepared(
    ops: list[ir.Operation], outputs: set[ir.Value]
) -> tuple[list[ir.Value], set[ir.Operation]]:
    """The buffers that are the same in every call, and the ops that fill them."""
    buffers: dict[ir.Value, None] = {
        op.result: None
        for op in ops
        if op.name == "memref.alloc" and not op.operands and op.result not in outputs
    }
    touching = {
        op: accesses(op) for op in ops if op.name != "memref.dealloc" and _touches_memory(op)
    }
    while True:
        once: set[ir.Operation] = set()
        read: set[ir.Value] = set()
        changing: set[ir.Value] = set()
        for op, found in touching.items():
            written = {root(it.buffer) for it in found if it.writes and it.buffer is not None}
            is_first = bool(written) and written <= buffers.keys() and written.isdisjoint(read)
            if is_first and not op.results and _is_constant(op, buffers):
                once.add(op)
            else:
                changing |= written
                read |= {root(it.buffer) for it in found if it.buffer is not None}
        if changing.isdisjoint(buffers):
            # One that nothing fills, such as a pooling's window, only gives a shape.
            writes = (it for op in once for it in touching[op] if it.writes)
            filled = {root(it.buffer) for it in writes if it.buffer is not None}
            return [buffer for buffer in buffers if buffer in filled], once
        buffers = {buffer: None for buffer in buffers if buffer not in changing}


def _is_constant(op: ir.Operation, buffers: dict[ir.Value, None]) -> bool:
    """Whether all that it uses comes from constants and these buffers."""
    for value in free_values(op):
        maker = defining_op(value)
        if value in buffers or (is_memref(value) and is_constant_buffer(value)):
            continue
        if maker is None or maker.name.startswith("memref.alloc") or _touches_memory(maker):
            return False
        if not _is_constant(maker, buffers):
            return False
    return not any(nested.name == "func.call" for nested in walk(op))


def _extract(
    function: ir.Operation,
    name: str,
    working: list[ir.Operation],
    parameters: dict[ir.Value, tuple[Kind, int]],
) -> Function:
    """A function of these ops, and of those that make the values which they use."""
    kept = with_makers(working, parameters)
    used = {value for op in kept for value in free_values(op)}
    taken = [value for value in parameters if value in used]
    types = [storage.dense_type(value.type) if is_tensor(value) else value.type for value in taken]
    with ir.InsertionPoint(function), function.location:
        new = build.function(name, ir.FunctionType.get(types, []))
    block = add_block(new, types)
    mapping: dict[ir.Value, ir.Value] = dict(zip(taken, block.arguments, strict=True))
    with ir.InsertionPoint(block):
        for op in operations(body(function)):
            if op in kept:
                clone(op, mapping)
        create("func.return")
    _use_buffers_directly(block)
    described = [_describe(*parameters[it], type_) for it, type_ in zip(taken, types, strict=True)]
    return Function(name=name, parameters=described)


def _describe(kind: Kind, number: int, type_: ir.Type) -> Parameter:
    shape = type_.shape if isinstance(type_, ir.ShapedType) else None
    element = str(element_type(type_))
    return Parameter(kind=kind, number=number, type=str(type_), shape=shape, element=element)


def _use_buffers_directly(block: ir.Block) -> None:
    """The arguments were tensors, and their users still take them for that."""
    for argument in block.arguments:
        for user in users(argument):
            if user.name == TO_BUFFER:
                with before(user):
                    buffer = storage.cast(argument, user.result.type)
                replace(user, [buffer])
            elif user.name in ON_BUFFERS:
                with before(user):
                    types = [user.result.type]
                    same = create(ON_BUFFERS[user.name], list(user.operands), types)
                replace(user, [same.result])
