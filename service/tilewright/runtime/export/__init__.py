"""A kernel as an object file and a C header, which need no Python."""

import dataclasses
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from iree.compiler import ir

from tilewright.backends.cpu import ObjectCode
from tilewright.backends.cpu.entry import POOL
from tilewright.backends.llvm import codegen, elf
from tilewright.backends.llvm.side_tables import Fault
from tilewright.errors import InputError
from tilewright.ir.constants import NO_WEIGHTS, Weights
from tilewright.ir.entry import find_entry
from tilewright.runtime import native
from tilewright.runtime.compiling import compile_object
from tilewright.runtime.export import guard
from tilewright.runtime.export.functions import public_functions
from tilewright.runtime.export.header import header_text
from tilewright.runtime.export.interface import Interface, describe
from tilewright.runtime.export.loaded import LoadedObject
from tilewright.runtime.export.names import check_name
from tilewright.runtime.loading import runnable
from tilewright.runtime.memory import initial_bytes
from tilewright.targets import Target, runs_here

POOL_BYTES = 8 * (4 + 256)  # %Pool in native/memory.ll


@dataclass(frozen=True)
class Exported:
    object_file: bytes
    header: str
    # The same bytes, ready to be called; for a CPU that this one is not, their emulation.
    loaded: LoadedObject


def export(
    module: ir.Module,
    entry: str | None,
    name: str,
    target: Target,
    threads: int = 1,
    *,
    weights: Weights = NO_WEIGHTS,
    argument_names: Sequence[str] = (),
) -> Exported:
    """`name` names the C function."""
    code = compile_object(module, entry, target, threads)
    with module.context:
        interface = describe(name, find_entry(module, entry), code.signature, argument_names)
    made = package(code, interface, weights)
    if runs_here(target):
        return made
    return dataclasses.replace(made, loaded=package(runnable(code), interface, weights).loaded)


def package(code: ObjectCode, interface: Interface, weights: Weights) -> Exported:
    """Joins the code, unchanged, with its data, the runtime and the public functions."""
    for printout in code.printouts:
        message = "an exported kernel cannot print\nremove the print, or choose an `entry`"
        raise InputError.at("ir", message, printout.line, printout.column)
    check_name(interface.symbols, code.imports)
    features = guard.required_features(code.target)
    faults = [*code.faults, Fault("request", f"this CPU lacks one of {', '.join(features)}")]
    public = codegen.text_of(public_functions(interface, faults, code.target), _oldest(code.target))
    objects = [codegen.object_file(public, _oldest(code.target))]
    object_file = standalone(code, weights, objects, interface.symbols)
    loaded = LoadedObject(object_file, interface, faults, code)
    return Exported(object_file, header_text(interface, code, features), loaded)


def standalone(
    code: ObjectCode, weights: Weights, callers: Sequence[bytes], public: Collection[str]
) -> bytes:
    """An object file that needs only the C library. `callers` are further object files."""
    parts = native.parts_for([*code.imports, "tilewright_give_back"])
    runtime = [native.object_file(part, _oldest(code.target)) for part in parts]
    data = {symbol: initial_bytes(datum, weights) for symbol, datum in code.data.items()}
    data[POOL] = np.zeros(POOL_BYTES, np.uint8)
    return elf.link([code.object_file, *callers, *runtime], data, public)


def _oldest(target: Target) -> Target:
    """For the code that checks the CPU, which must run on all of them."""
    return dataclasses.replace(target, features=target.features[:1])
