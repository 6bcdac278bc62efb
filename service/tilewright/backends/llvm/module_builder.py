"""One LLVM module in the making: its functions, its data, and the faults that it can report."""

from collections.abc import Callable, Sequence

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm.flow.peeling import Peeling
from tilewright.backends.llvm.instructions import (
    I8,
    I32,
    PTR,
    LLType,
    LLValue,
    TargetModule,
    address_of,
)
from tilewright.backends.llvm.memory.lifetimes import Lifetimes
from tilewright.backends.llvm.side_tables import Datum, Fault, Printout
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import operations, symbol_name
from tilewright.ir.entry import functions_by_name
from tilewright.ir.tags import position, written_name
from tilewright.targets import Target


class ModuleBuilder:
    def __init__(self, source: ir.Module, target: Target, *, threads: int, checked: bool) -> None:
        self.target = target
        self.threads = threads
        self.checked = checked
        self.functions = functions_by_name(source)
        self.globals = {
            symbol_name(op): op for op in operations(source.body) if op.name == "memref.global"
        }
        self.bounds = Bounds()
        self.peeling = Peeling(self.bounds)
        self.lifetimes = Lifetimes(source, self.functions)
        self.module = TargetModule("kernel", target)
        # Their statuses count from 1, in order.
        self.faults: dict[Fault, int] = {}
        # The lines of the transfers that go element by element, with their lanes' distance.
        self.strided_accesses: dict[int | None, int | None] = {}
        self.printouts: list[Printout] = []
        self.data: dict[str, Datum] = {}
        # The LLVM function of each function that is called, and those still to be emitted.
        self.callees: dict[str, LLValue] = {}
        self.pending: list[str] = []
        self._symbols: dict[object, LLValue] = {}

    def add_fault(self, op: ir.Operation, message: str, shown: int, is_limit: bool) -> int:
        if op.name == "func.func":
            fault = Fault("request", message, shown, None, None, is_limit)
        else:
            name = written_name(op)
            fault = Fault("ir", f"{name} {message}", shown, *position(op), is_limit)
        return self.faults.setdefault(fault, len(self.faults) + 1)

    def add_function(self, name: str, parameters: Sequence[LLType]) -> LLValue:
        """A function that takes the state first and returns a status."""
        type_ = ll.FunctionType(I32, [PTR, *parameters])
        function = ll.Function(self.module, type_, self.module.get_unique_name(name))
        function.linkage = "internal"
        function.args[0].add_attribute("noalias")
        return function

    def add_data(self, key: object, describe: Callable[[], Datum], alignment: int) -> LLValue:
        """The address of a constant or a global; the same for the same key."""
        if key not in self._symbols:
            name = f"tilewright_data{len(self.data)}"
            self.data[name] = datum = describe()
            # Never read-only: a write to a constant through an unknown alias must not crash.
            symbol = ll.GlobalVariable(self.module, ll.ArrayType(I8, datum.byte_size), name)
            symbol.align = alignment
            self._symbols[key] = address_of(symbol)
        return self._symbols[key]
