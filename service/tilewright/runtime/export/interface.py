"""The C parameters of an exported kernel."""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.backends.cpu.signature import Signature, Slot
from tilewright.backends.llvm.memory import layouts
from tilewright.ir.entry import function_type
from tilewright.ir.types import shape_of
from tilewright.runtime.export.names import parameter_names


@dataclass(frozen=True)
class Item:
    """An argument or a result. Each None among its sizes and strides is a parameter too."""

    name: str
    slot: Slot
    type_text: str
    sizes: list[int | None]
    strides: list[int | None] | None  # None if it is row-major


@dataclass(frozen=True)
class Interface:
    name: str
    arguments: list[Item]
    results: list[Item]


def describe(
    name: str, function: ir.Operation, signature: Signature, written: Sequence[str]
) -> Interface:
    """`written` holds what the program calls its arguments, or nothing."""
    types = function_type(function)
    names = parameter_names(written, len(types.inputs), name)
    arguments = [
        Item(names[number], slot, str(type_), shape_of(type_), _strides(type_))
        for number, (slot, type_) in enumerate(zip(signature.parameters, types.inputs, strict=True))
    ]
    results = [
        Item(f"result{number}", slot, str(type_), shape_of(type_), None)
        for number, (slot, type_) in enumerate(zip(signature.results, types.results, strict=True))
    ]
    return Interface(name, arguments, results)


def _strides(type_: ir.Type) -> list[int | None] | None:
    return None if layouts.is_row_major(type_) else layouts.declared_layout(type_)[0]


def open_numbers(item: Item) -> list[str]:
    """The names of the parameters that follow the item's own."""
    sides = (("size", item.sizes), ("stride", item.strides or []))
    return [
        f"{item.name}_{kind}{dimension}"
        for kind, numbers in sides
        for dimension, number in enumerate(numbers)
        if number is None
    ]
