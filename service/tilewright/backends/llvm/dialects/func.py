"""Functions and calls. Results come back through memory, since a function returns its status."""

from collections.abc import Sequence

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm import state
from tilewright.backends.llvm.dialects.cf import emit_region
from tilewright.backends.llvm.emitter import HANDLERS, Emitted, Emitter, emits
from tilewright.backends.llvm.flattening import assemble, flat_types, flatten
from tilewright.backends.llvm.flow.blocks import bind_flat
from tilewright.backends.llvm.flow.control import Values
from tilewright.backends.llvm.instructions import I32, I64, PTR, LLValue, load_word, store_word
from tilewright.backends.llvm.module_builder import ModuleBuilder
from tilewright.backends.llvm.word_layout import WordLayout
from tilewright.ir.analysis.backing import root
from tilewright.ir.edit import body, made_by, terminator
from tilewright.ir.entry import callee_name, function_type, has_body
from tilewright.ir.tags import error_at
from tilewright.settings import limits

# A thread's stack has 8 MiB by default. The calling thread may use this much before a parallel
# loop and again inside it, and the last frame comes on top.
MAX_CALL_STACK_BYTES = 2 << 20
# Under this name a back end registers its handler for calls of functions that have no body.
EXTERNAL_CALL = "external call"


def emit_body(emitter: Emitter, function: ir.Operation) -> Values:
    """The flat results of a function whose arguments are bound."""
    for block in function.regions[0].blocks:
        _refuse_returned_stack(terminator(block))
    return emit_region(emitter, function.regions[0], function_type(function).results)


def _refuse_returned_stack(op: ir.Operation) -> None:
    if op.name == "func.return" and any(made_by(root(it), "memref.alloca") for it in op.operands):
        message = (
            "func.return returns stack memory, which ends with the function\nuse `memref.alloc`"
        )
        raise error_at(op, message)


def emit_callees(module_builder: ModuleBuilder) -> None:
    while module_builder.pending:
        name = module_builder.pending.pop()
        function = module_builder.functions[name]
        emitter = Emitter(module_builder, module_builder.callees[name])
        _, results, *arguments = emitter.function.args
        with emitter.blaming(function):
            bind_flat(emitter, list(body(function).arguments), arguments)
            values = emit_body(emitter, function)
        WordLayout([value.type for value in values]).store(emitter.builder, results, values)
        emitter.builder.ret(I32(0))


@emits("func.call")
def _call(emitter: Emitter, op: ir.Operation) -> list[Emitted]:
    name = callee_name(op)
    if not has_body(emitter.module_builder.functions[name]):
        return list(HANDLERS[EXTERNAL_CALL](emitter, op))
    builder, result_types = emitter.builder, [result.type for result in op.results]
    callee = _callee(emitter.module_builder, name, [operand.type for operand in op.operands])
    layout = WordLayout(flat_types(emitter.target, result_types))
    results = emitter.scratch(layout.byte_size)
    arguments = flatten(emitter, op.operands)
    depth = _checked_depth(emitter)
    store_word(builder, builder.add(depth, I64(1)), emitter.state, state.DEPTH)
    emitter.pass_on(builder.call(callee, [emitter.state, results, *arguments]))
    store_word(builder, depth, emitter.state, state.DEPTH)
    return assemble(emitter, result_types, layout.load(builder, results))


def _callee(module_builder: ModuleBuilder, name: str, parameters: Sequence[ir.Type]) -> ll.Function:
    if name not in module_builder.callees:
        # The user's names stay out of LLVM, where one could stand for a function of the C library.
        module_builder.callees[name] = module_builder.add_function(
            "callee", [PTR, *flat_types(module_builder.target, parameters)]
        )
        module_builder.pending.append(name)
    return module_builder.callees[name]


def _checked_depth(emitter: Emitter) -> LLValue:
    builder, math = emitter.builder, emitter.math
    depth = load_word(builder, emitter.state, state.DEPTH)
    allowed = math.compare(depth, "<", limits().max_call_depth)
    emitter.check(
        allowed, f"nests more calls than {limits().describe('max_call_depth')}", is_limit=True
    )
    top = load_word(builder, emitter.state, state.STACK_TOP)
    used = math.sub(top, state.stack_address(builder))
    message = f"overflows the stack of {MAX_CALL_STACK_BYTES} bytes, {{}} calls deep"
    emitter.check(math.compare(used, "<", MAX_CALL_STACK_BYTES), message, depth)
    return depth
