"""The state of emitting one launch, and the handlers that a GPU has in place of the usual ones."""

from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm.elements import Unsupported
from tilewright.backends.llvm.emitter import HANDLERS, Emitter, Function, Handler, registering
from tilewright.backends.llvm.indices import Index
from tilewright.backends.llvm.instructions import I8, I32, I64, PTR, LLValue, call
from tilewright.backends.llvm.memory.buffers import Buffer
from tilewright.backends.llvm.module_builder import ModuleBuilder
from tilewright.ir.affine import Loop, Map
from tilewright.ir.gpu import ACCESS_BYTES, WARP

OWN_HANDLERS: dict[str, Handler] = {}
_ALL_HANDLERS = ChainMap(OWN_HANDLERS, HANDLERS)
GLOBAL, SHARED = ll.PointerType(addrspace=1), ll.PointerType(addrspace=3)
SHARED_MEMORY = "tilewright_shared"
EVERY_LANE = I32(-1)


def emits_on_gpu(*names: str) -> Callable[[Function], Function]:
    return registering(OWN_HANDLERS, names)


@dataclass(frozen=True)
class Point:
    """The loops' indices, as a part that depends on the thread and a constant one.

    Kept apart, the constants become displacements, and one register serves many accesses.
    """

    own: Sequence[Index]
    shift: Sequence[int]


class GpuEmitter(Emitter):
    handlers = _ALL_HANDLERS

    def __init__(self, module_builder: ModuleBuilder, function: LLValue, threads: int) -> None:
        super().__init__(module_builder, function)
        builder = self.builder
        self.block_threads = threads
        # These are i32, in which a GPU divides much faster.
        self.block = call(builder, "llvm.nvvm.read.ptx.sreg.ctaid.x", I32)
        self.thread = call(builder, "llvm.nvvm.read.ptx.sreg.tid.x", I32)
        self.warp = builder.udiv(self.thread, I32(WARP))
        self.lane = builder.urem(self.thread, I32(WARP))
        self.shared_bytes = 0
        # By allocation: the offset of workgroup memory, and the variables of a warp's tile.
        self._shared_offsets: dict[ir.Value, int] = {}
        self.fragments: dict[ir.Value, dict[tuple[int, int], LLValue]] = {}
        # While the body of a structured op is emitted.
        self.point = Point((), ())

    def shared(self, allocation: ir.Value, byte_count: int) -> LLValue:
        module, limits = self.builder.module, self.target.gpu
        if allocation not in self._shared_offsets:
            self._shared_offsets[allocation] = self.shared_bytes
            self.shared_bytes += byte_count
        if limits and self.shared_bytes > limits.shared_bytes:
            raise Unsupported(
                f"a block needs {self.shared_bytes} bytes of workgroup memory, "
                f"and {self.target.name} has {limits.shared_bytes}\nuse smaller tiles"
            )
        if SHARED_MEMORY not in module.globals:
            memory = ll.GlobalVariable(module, ll.ArrayType(I8, 0), SHARED_MEMORY, SHARED.addrspace)
            memory.align = 8 * ACCESS_BYTES
        start = self.builder.addrspacecast(ll.FormattedConstant(SHARED, f"@{SHARED_MEMORY}"), PTR)
        return self.builder.gep(start, [I64(self._shared_offsets[allocation])], source_etype=I8)

    def variable(self, type_: LLValue) -> LLValue:
        """One that LLVM keeps in a register."""
        return self._prologue.alloca(type_)

    def wide(self, number: LLValue) -> LLValue:
        return self.builder.zext(number, I64)

    def address(self, buffer: Buffer, results: Map, point: Point) -> LLValue:
        """Of the element that a linear map picks."""
        math, loops = self.math, range(len(point.own))
        own = [math.dot(point.own, [it.factor(Loop(n)) for n in loops]) for it in results]
        shift = math.dot([it.at(point.shift).offset for it in results], buffer.strides)
        return buffer.advance(self.builder, buffer.address(self.builder, own), shift)
