"""Functions and calls. Results come back through memory, since a function returns its status."""

from collections.abc import Sequence

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.cpu import library, state
from tilewright.backends.cpu.blocks import bind_flat, blaming
from tilewright.backends.cpu.control import Values
from tilewright.backends.cpu.dialects.cf import emit_region
from tilewright.backends.cpu.emitter import Emitted, Emitter, emits
from tilewright.backends.cpu.flattening import assemble, flat_types, flatten
from tilewright.backends.cpu.instructions import I32, I64, PTR, LLValue, load_word, store_word
from tilewright.backends.cpu.module_builder import Unit
from tilewright.backends.cpu.value_blocks import Record
from tilewright.errors import LimitError
from tilewright.ir.edit import body, defining_op, terminator
from tilewright.ir.entry import callee_name, has_body
from tilewright.ir.origins import root
from tilewright.ir.tags import error_at
from tilewright.settings import limits

# A thread's stack has 8 MiB by default. The calling thread may use this much before a parallel
# loop and again inside it, and the last frame comes on top.
MAX_CALL_STACK_BYTES = 2 << 20


def function_type(function: ir.Operation) -> ir.FunctionType:
    return ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)


def emit_body(emitter: Emitter, function: ir.Operation) -> Values:
    """The flat results of a function whose arguments are bound."""
    for block in function.regions[0].blocks:
        _refuse_returned_stack(terminator(block))
    return emit_region(emitter, function.regions[0], function_type(function).results)


def _refuse_returned_stack(op: ir.Operation) -> None:
    sources = [defining_op(root(operand)) for operand in op.operands]
    if op.name == "func.return" and any(s and s.name == "memref.alloca" for s in sources):
        message = (
            "func.return returns stack memory, which ends with the function\nuse `memref.alloc`"
        )
        raise error_at(op, message)


def emit_callees(unit: Unit) -> None:
    while unit.pending:
        name = unit.pending.pop()
        function = unit.functions[name]
        emitter = Emitter(unit, unit.callees[name])
        _, results, *arguments = emitter.function.args
        with blaming(emitter, function):
            bind_flat(emitter, list(body(function).arguments), arguments)
            values = emit_body(emitter, function)
        Record([value.type for value in values]).store(emitter.builder, results, values)
        emitter.builder.ret(I32(0))


@emits("func.call")
def _call(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    name = callee_name(op)
    if not has_body(emitter.unit.functions[name]):
        return library.emit_call(emitter, op)
    builder, result_types = emitter.builder, [result.type for result in op.results]
    callee = _callee(emitter.unit, name, [operand.type for operand in op.operands])
    record = Record(flat_types(emitter.target, result_types))
    results = emitter.scratch(record.byte_size)
    arguments = flatten(emitter, op.operands)
    depth = _checked_depth(emitter)
    store_word(builder, builder.add(depth, I64(1)), emitter.state, state.DEPTH)
    emitter.pass_on(builder.call(callee, [emitter.state, results, *arguments]))
    store_word(builder, depth, emitter.state, state.DEPTH)
    return assemble(emitter, result_types, record.load(builder, results))


def _callee(unit: Unit, name: str, parameters: Sequence[ir.Type]) -> ll.Function:
    if name not in unit.callees:
        # The user's names stay out of LLVM, where one could stand for a function of the C library.
        unit.callees[name] = unit.add_function(
            "callee", [PTR, *flat_types(unit.target, parameters)]
        )
        unit.pending.append(name)
    return unit.callees[name]


def _checked_depth(emitter: Emitter) -> LLValue:
    builder, math = emitter.builder, emitter.math
    depth = load_word(builder, emitter.state, state.DEPTH)
    allowed = math.compare(depth, "<", limits().max_call_depth)
    emitter.check(
        allowed, f"nests more calls than {limits().describe('max_call_depth')}", kind=LimitError
    )
    top = load_word(builder, emitter.state, state.STACK_TOP)
    used = math.sub(top, state.stack_address(builder))
    message = f"overflows the stack of {MAX_CALL_STACK_BYTES} bytes, {{}} calls deep"
    emitter.check(math.compare(used, "<", MAX_CALL_STACK_BYTES), message, depth)
    return depth
