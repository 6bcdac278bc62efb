"""One LLVM module in the making: its functions, its data, and the faults that it can report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from iree.compiler import ir
from llvmlite import ir as ll
from numpy.typing import NDArray

from tilewright.backends.cpu.instructions import (
    I8,
    I32,
    PTR,
    LLType,
    LLValue,
    TargetModule,
    address_of,
)
from tilewright.backends.cpu.lifetimes import Lifetimes
from tilewright.backends.cpu.peeling import Peeling
from tilewright.errors import InputError, Source
from tilewright.ir.bounds import Bounds
from tilewright.ir.constants import Weights
from tilewright.ir.edit import operations, symbol_name
from tilewright.ir.entry import functions_by_name
from tilewright.ir.tags import position, written_name
from tilewright.targets import Target

# Turns the 64-bit words at an address into text.
Formatter = Callable[[int], str]


@dataclass(frozen=True)
class Fault:
    source: Source
    message: str
    shown: int  # how many `{}` in the message stand for numbers
    line: int | None
    column: int | None
    kind: type[InputError] = InputError

    def error(self, details: Sequence[object]) -> InputError:
        message = self.message
        for detail in details[: self.shown]:
            message = message.replace("{}", str(detail), 1)
        return self.kind.at(self.source, message, self.line, self.column)


class Unit:
    def __init__(
        self,
        source: ir.Module,
        target: Target,
        weights: Weights,
        *,
        threads: int,
        checked: bool,
        exported: bool,
    ) -> None:
        self.target = target
        self.weights = weights
        self.threads = threads
        self.checked = checked
        self.exported = exported
        self.functions = functions_by_name(source)
        self.globals = {
            symbol_name(op): op for op in operations(source.body) if op.name == "memref.global"
        }
        self.bounds = Bounds()
        self.peeling = Peeling(self.bounds)
        self.lifetimes = Lifetimes(source, self.functions)
        self.module = TargetModule("kernel", target)
        # A status is a position in this list, plus 1.
        self.faults: list[Fault] = []
        # The lines of the transfers that go element by element, with their lanes' distance.
        self.strided_accesses: dict[int | None, int | None] = {}
        self.formatters: list[Formatter] = []
        self.data: dict[str, NDArray[Any]] = {}
        # The data that a run may change.
        self.variables: set[str] = set()
        # The data that is used where it lies, and not copied.
        self.borrowed: set[str] = set()
        # The LLVM function of each function that is called, and those still to be emitted.
        self.callees: dict[str, LLValue] = {}
        self.pending: list[str] = []
        self._statuses: dict[Fault, int] = {}
        self._symbols: dict[object, LLValue] = {}

    def add_fault(self, op: ir.Operation, message: str, shown: int, kind: type[InputError]) -> int:
        if op.name == "func.func":
            fault = Fault("request", message, shown, None, None, kind)
        else:
            name = written_name(op)
            fault = Fault("ir", f"{name} {message}", shown, *position(op), kind)
        if fault not in self._statuses:
            self.faults.append(fault)
            self._statuses[fault] = len(self.faults)
        return self._statuses[fault]

    def add_function(self, name: str, parameters: Sequence[LLType]) -> LLValue:
        """A function that takes the state first and returns a status."""
        type_ = ll.FunctionType(I32, [PTR, *parameters])
        function = ll.Function(self.module, type_, self.module.get_unique_name(name))
        function.linkage = "internal"
        function.args[0].add_attribute("noalias")
        return function

    def add_data(
        self,
        key: object,
        make: Callable[[], NDArray[Any]],
        *,
        is_variable: bool = False,
        is_borrowed: bool = False,
    ) -> LLValue:
        """The address of memory that starts out as an array; the same for the same key."""
        if key not in self._symbols:
            name = f"tilewright_data{len(self.data)}"
            self.data[name] = data = make()
            if is_variable:
                self.variables.add(name)
            if is_borrowed:
                self.borrowed.add(name)
            byte_array = ll.ArrayType(I8, data.nbytes)
            symbol = ll.GlobalVariable(self.module, byte_array, name)
            # Never read-only: a write to a constant through an unknown alias must not crash.
            symbol.align = data.itemsize if is_borrowed and not self.exported else 64
            self._symbols[key] = address_of(symbol)
        return self._symbols[key]
