"""From a module that is lowered for a GPU to PTX and a plan of launches."""

import math

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.cpu.compilation import expand_affine_accesses
from tilewright.backends.cuda import loops, memory, ptx, resources, structured  # noqa: F401 - ops
from tilewright.backends.cuda.advice import advise
from tilewright.backends.cuda.alignment import raise_alignments
from tilewright.backends.cuda.device_code import DeviceCode
from tilewright.backends.cuda.emitter import GpuEmitter
from tilewright.backends.cuda.launches import Layout, Stage, array_of, written_buffers
from tilewright.backends.llvm import state
from tilewright.backends.llvm.flow.blocks import emit_op
from tilewright.backends.llvm.instructions import (
    I32,
    I64,
    PTR,
    VOID,
    LLValue,
    load_word,
    store_word,
)
from tilewright.backends.llvm.memory.buffers import Allocation, Buffer
from tilewright.backends.llvm.memory.heap import NEEDING_A_HEAP
from tilewright.backends.llvm.memory.layouts import wanted_offset
from tilewright.backends.llvm.module_builder import ModuleBuilder
from tilewright.cuda.plan import STATUS_WORDS, Fault, Kept, Launch, Plan
from tilewright.ir import gpu
from tilewright.ir.analysis.code_size import check_stretches
from tilewright.ir.edit import symbol_name
from tilewright.ir.entry import find_entry
from tilewright.ir.tags import error_at
from tilewright.ir.types import element_type
from tilewright.targets import Target

MODULE = "kernel"


def compile_module(module: ir.Module, target: Target) -> DeviceCode:
    """For what `schedule.gpu_lowering.lowered` returns, which this changes."""
    with module.context, ir.Location.unknown():
        function = find_entry(module, None)
        check_stretches(function, target)
        expand_affine_accesses(module)
        built = ModuleBuilder(module, target, threads=1, checked=True)
        built.lifetimes.forget_the_heap()
        layout = Layout(function, built.globals)
        launches = [_launch(built, function, stage, n) for n, stage in enumerate(layout.stages)]
        if any(name in built.module.globals for name in NEEDING_A_HEAP):
            reason = "it copies or resizes a buffer on the heap, which a GPU's kernel has none of"
            raise error_at(function, f"`{symbol_name(function)}` cannot be compiled: {reason}")
        source = str(built.module)
        text = ptx.assembly(source, target)
        kept = [Kept(datum.byte_size, str(n)) for n, datum in enumerate(layout.data)]
        signature = layout.arguments(), layout.results()
        plan = Plan(target.name, {MODULE: text}, *signature, kept, layout.arena_bytes, [], launches)
        reports = resources.reports(launches, text, target)
        return DeviceCode(
            target=target,
            plan=plan,
            data=layout.data,
            llvm_source=source,
            launches=reports,
            advice=advise(layout.stages, reports),
        )


def _launch(built: ModuleBuilder, function: ir.Operation, stage: Stage, number: int) -> Launch:
    blocks, threads = 1, 1
    if stage.blocks is not None:
        blocks = max(math.prod(gpu.most_trips(stage.blocks, built.bounds) or ()), 1)
        threads = gpu.threads_of(stage.blocks, built.bounds)
    operands = list(dict.fromkeys([*stage.taken.values(), *(place for _, place in stage.left)]))
    emitter = GpuEmitter(built, built.add_function("work", [PTR] * len(operands)), threads)
    pointers = dict(zip(operands, emitter.function.args[1:], strict=True))
    built.faults.clear()  # Each launch has a list of its own.
    with emitter.blaming(function):
        for value, place in stage.taken.items():
            buffer = _buffer(value, pointers[place])
            is_array = isinstance(value.type, ir.ShapedType)
            emitter.bind([value], [buffer if is_array else buffer.load(emitter.builder, [])])
        for op in gpu.statements(function):
            if op in stage.repeated or op in stage.work:
                emit_op(emitter, op)
        for value, place in stage.left:
            _buffer(value, pointers[place]).store(emitter.builder, emitter.value(value), [])
    emitter.builder.ret(I32(0))
    raise_alignments(emitter.function)

    written = written_buffers(*stage.work)
    changed = {place for value, place in stage.taken.items() if written is None or value in written}
    changed |= {place for _, place in stage.left}
    name = f"launch{number}"
    entry = _emit_entry(name, emitter.function, [place not in changed for place in operands])
    resident = resources.blocks_to_fit(stage.work, threads, emitter.shared_bytes, built.target)
    set.update(entry.attributes, [f'"nvvm.reqntid"="{threads}"', f'"nvvm.minctasm"="{resident}"'])
    faults = [Fault(it.message, it.shown, it.line, it.column) for it in built.faults]
    return Launch(MODULE, name, blocks, threads, emitter.shared_bytes, operands, faults)


def _buffer(value: ir.Value, pointer: LLValue) -> Buffer:
    array = array_of(value.type)
    allocation, offset = Allocation(pointer, array.byte_count), wanted_offset(value.type) or 0
    layout = tuple(array.shape or ()), tuple(array.steps)
    return Buffer(element_type(value.type), pointer, *layout, allocation, offset)


def _emit_entry(name: str, work: ll.Function, are_read_only: list[bool]) -> ll.Function:
    """The first thread that faults writes the status. Only what nobody writes is `noalias`:
    LLVM would move other accesses across barriers."""
    work.attributes.add("alwaysinline")
    work.attributes.add("convergent")
    entry = ll.Function(
        work.module, ll.FunctionType(VOID, [PTR, I64, *[PTR] * len(are_read_only)]), name
    )
    entry.calling_convention = "ptx_kernel"
    set.update(entry.attributes, ["convergent", "nounwind"])
    status, number, *pointers = entry.args
    for pointer, is_read_only in zip(pointers, are_read_only, strict=True):
        pointer.attributes.align = gpu.ACCESS_BYTES
        if is_read_only:
            pointer.add_attribute("noalias")

    builder = ll.IRBuilder(entry.append_basic_block())
    words = builder.alloca(ll.ArrayType(I64, state.WORDS))
    words.type = PTR
    fault = builder.call(work, [words, *pointers])
    with builder.if_then(builder.icmp_unsigned("!=", fault, I32(0)), likely=False):
        claim = builder.cmpxchg(status, I64(0), number, "monotonic", "monotonic")
        with builder.if_then(builder.extract_value(claim, 1)):
            store_word(builder, builder.zext(fault, I64), status, 1)
            for word in range(2, STATUS_WORDS):
                store_word(
                    builder, load_word(builder, words, state.DETAILS + word - 2), status, word
                )
    builder.ret_void()
    return entry
