"""A kernel as an object file and a C header, which need no Python."""

from dataclasses import dataclass

from iree.compiler import ir
from llvmlite import binding
from llvmlite import ir as ll

from tilewright.backends.cpu import codegen
from tilewright.backends.cpu.entry import POOL
from tilewright.backends.cpu.instructions import I64
from tilewright.backends.cpu.module_builder import Fault, Unit
from tilewright.backends.cpu.translation import translate
from tilewright.ir.constants import NO_WEIGHTS, Weights
from tilewright.ir.entry import find_entry
from tilewright.runtime.export import guard
from tilewright.runtime.export.functions import public_functions
from tilewright.runtime.export.header import header_text
from tilewright.runtime.export.interface import describe
from tilewright.runtime.export.loaded import LoadedObject
from tilewright.runtime.export.names import check_name
from tilewright.targets import Target

POOL_WORDS = 4 + 256  # %Pool in runtime.ll


@dataclass(frozen=True)
class Exported:
    object_file: bytes
    header: str
    # The same bytes, ready to be called.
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
    unit, signature = translate(
        module, entry, target, threads=threads, checked=True, exported=True, weights=weights
    )
    _define_data(unit)
    features, context = guard.required_features(target), binding.create_context()
    linked = codegen.parse(codegen.text_of(unit.module, target), target, context)
    linked.link_in(codegen.parse(codegen.runtime_text(), target, context))
    needed = {function.name for function in linked.functions if function.is_declaration}
    with module.context:
        interface = describe(name, find_entry(module, entry), signature)
    check_name(interface.symbols, needed)
    lack = Fault("request", f"this CPU lacks one of {', '.join(features)}", 0, None, None)
    faults = [*unit.faults, lack]
    public = str(public_functions(interface, faults, target))
    linked.link_in(codegen.parse(public, target, context))
    for symbol in (*linked.functions, *linked.global_variables):
        if not symbol.is_declaration and symbol.name not in interface.symbols:
            symbol.linkage = "internal"
    object_file = codegen.machine(target).emit_object(codegen.optimize(linked, target))
    loaded = LoadedObject(object_file, interface, faults, needed, target)
    return Exported(object_file, header_text(interface, target, needed, features), loaded)


def _define_data(unit: Unit) -> None:
    for name, array in unit.data.items():
        symbol, content = unit.module.globals[name], array.tobytes()
        escaped = 'c"\\' + content.hex("\\") + '"' if content.strip(b"\0") else "zeroinitializer"
        symbol.initializer = ll.FormattedConstant(symbol.value_type, escaped)
    if pool := unit.module.globals.get(POOL):
        pool.value_type = ll.ArrayType(I64, POOL_WORDS)
        pool.initializer, pool.align = pool.value_type(None), 64
