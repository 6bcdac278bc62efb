"""A kernel as an object file and a C header, which need no Python."""

import dataclasses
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
) -> Exported:
    """`name` names the C function."""
    code = compile_object(module, entry, target, threads)
    with module.context:
        interface = describe(name, find_entry(module, entry), code.signature)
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
    # The check of the CPU must run on all of them.
    oldest = dataclasses.replace(code.target, features=code.target.features[:1])
    public = codegen.text_of(public_functions(interface, faults, code.target), oldest)
    parts = native.parts_for([*code.imports, "tilewright_give_back"])
    objects = [code.object_file, codegen.object_file(public, oldest)]
    objects += [native.object_file(part, oldest) for part in parts]
    data = {symbol: initial_bytes(datum, weights) for symbol, datum in code.data.items()}
    data[POOL] = np.zeros(POOL_BYTES, np.uint8)
    object_file = elf.link(objects, data, interface.symbols)
    loaded = LoadedObject(object_file, interface, faults, code)
    return Exported(object_file, header_text(interface, code, features), loaded)
