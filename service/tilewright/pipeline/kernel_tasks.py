"""Schedules, compiles and verifies one kernel. The reply depends on nothing but the task."""

from iree.compiler import ir
from pydantic import BaseModel

from tilewright import strategy
from tilewright.backends.cpu import ObjectCode
from tilewright.bench.advice import advise
from tilewright.bench.traffic import bytes_moved
from tilewright.errors import InputError
from tilewright.graph.convention import Convention, convert
from tilewright.ir.context import clone_module, new_context
from tilewright.ir.entry import find_entry
from tilewright.ir.printing import print_symbols
from tilewright.ir.tags import Origin
from tilewright.pipeline.emulation import require_emulable
from tilewright.pipeline.kernel_names import name_kernel_ops
from tilewright.pipeline.scheduled import Scheduled
from tilewright.protocol import Advice, StepReport, Verification
from tilewright.runtime import compile_object
from tilewright.runtime.gpu import DeviceCode, compile_code
from tilewright.strategy.scripts import ChangedResultError
from tilewright.targets import Target
from tilewright.verify.kernel_alone import KernelAlone
from tilewright.verify.original import Original
from tilewright.verify.verifier import Verifier

PERFORM = f"{__name__}:perform"


class KernelTask(BaseModel):
    ir: str
    strategy: str
    target: Target
    # Those that the strategy plans for, and those of them that can run at once.
    threads: int
    running_threads: int
    # What the steps' reports show: `steps`, `outline`.
    emit: list[str]
    compiles: bool
    verifies: bool
    # By line. Only for a strategy that asks for ops by their names or lines.
    origins: dict[int, Origin] = {}


class KernelReply(BaseModel):
    # The text of its functions and their globals.
    ir: str
    convention: Convention
    strategy: str
    steps: list[StepReport]
    rounds_in_tiles: bool
    outline: str = ""
    # By function.
    code: dict[str, ObjectCode] = {}
    device_code: dict[str, DeviceCode] = {}
    advice: list[Advice] = []
    # None if it was not asked for, or if only the whole program gives the kernel fit inputs.
    verification: Verification | None = None
    # Of one call: its arithmetic by element type, and the bytes that it touches.
    operations: dict[str, int] = {}
    byte_count: int = 0


def perform(message: bytes) -> bytes:
    task = KernelTask.model_validate_json(message)
    module = ir.Module.parse(task.ir, new_context())
    before = clone_module(module)
    name_kernel_ops(module, task.origins)
    steps = strategy.load(task.strategy, threads=task.threads, target=task.target)
    scheduled = Scheduled(module, steps, task.target, task.threads, emit=task.emit)
    final = clone_module(module)
    convention = convert(final, find_entry(final, None))
    reply = KernelReply(
        ir=print_symbols(final),
        convention=convention,
        strategy=scheduled.strategy.to_yaml(),
        steps=scheduled.reports,
        rounds_in_tiles=scheduled.rounds_in_tiles,
        outline=scheduled.outline() if "outline" in task.emit else "",
    )
    if task.compiles and task.target.gpu:
        for function in convention.functions:
            reply.device_code[function.name] = compile_code(final, function.name, task.target)
        reply.advice = reply.device_code[convention.run.name].advice
    elif task.compiles:
        for function in convention.functions:
            reply.code[function.name] = compile_object(
                final, function.name, task.target, task.running_threads
            )
        reply.advice = advise(module, reply.code[convention.run.name], None)
    if task.verifies:
        in_tiles = scheduled.rounds_in_tiles
        _verify(reply, scheduled, Original(before, None, task.threads, in_tiles=in_tiles))
    return reply.model_dump_json().encode()


def _verify(reply: KernelReply, scheduled: Scheduled, original: Original) -> None:
    try:
        verifier = Verifier(original, {})
        if reply.device_code:
            require_emulable(verifier)
        kernel = KernelAlone(reply.convention, reply.code or reply.device_code, original.function)
        reply.verification, _ = scheduled.verify(verifier, kernel)
    except ChangedResultError:
        raise
    except InputError:
        return
    workload = verifier.workload
    reply.operations = workload.operations or {}
    reply.byte_count = (
        bytes_moved(original.function, verifier.cases.best.arguments) + workload.result_bytes
    )
