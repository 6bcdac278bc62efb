"""A kernel as an object file and a C header, which need no Python."""

import re
from dataclasses import dataclass

from iree.compiler import ir
from llvmlite import binding
from llvmlite import ir as ll

from tilewright.backends.cpu import codegen
from tilewright.backends.cpu.entry import POOL
from tilewright.backends.cpu.instructions import I64
from tilewright.backends.cpu.module_builder import Fault, Unit
from tilewright.backends.cpu.translation import translate
from tilewright.ir.entry import find_entry
from tilewright.runtime.export import guard
from tilewright.runtime.export.functions import public_functions
from tilewright.runtime.export.header import header_text
from tilewright.runtime.export.interface import describe
from tilewright.runtime.export.loaded import LoadedObject
from tilewright.runtime.export.names import check_name

POOL_WORDS = 4 + 256  # %Pool in runtime.ll


@dataclass(frozen=True)
class Exported:
    object_file: bytes
    header: str
    # The same bytes, ready to be called.
    loaded: LoadedObject


def export(module: ir.Module, entry: str | None, name: str, threads: int = 1) -> Exported:
    """For this machine's CPU. `name` names the C function."""
    unit, signature = translate(module, entry, threads=threads, checked=True, exported=True)
    _define_data(unit)
    features, context = guard.required_features(), binding.create_context()
    allowed, baseline = guard.restriction(features), guard.restriction([])
    linked = codegen.parse(codegen.text_of(unit.module, allowed), context)
    linked.link_in(codegen.parse(_with_attributes(codegen.runtime_text(), baseline), context))
    needed = {function.name for function in linked.functions if function.is_declaration}
    with module.context:
        interface = describe(name, find_entry(module, entry), signature)
    check_name(interface.symbols, needed)
    lack = Fault("request", f"this CPU lacks one of {', '.join(features)}", 0, None, None)
    faults = [*unit.faults, lack]
    public = codegen.text_of(public_functions(interface, faults), baseline)
    linked.link_in(codegen.parse(public, context))
    for symbol in (*linked.functions, *linked.global_variables):
        if not symbol.is_declaration and symbol.name not in interface.symbols:
            symbol.linkage = "internal"
    object_file = codegen.target().emit_object(codegen.optimize(linked))
    loaded = LoadedObject(object_file, interface, faults, needed)
    return Exported(object_file, header_text(interface, needed, features), loaded)


def _with_attributes(text: str, attributes: tuple[str, ...]) -> str:
    return re.sub(r"^(define .*) \{$", rf"\1 {' '.join(attributes)} {{", text, flags=re.MULTILINE)


def _define_data(unit: Unit) -> None:
    for name, array in unit.data.items():
        symbol, content = unit.module.globals[name], array.tobytes()
        escaped = 'c"\\' + content.hex("\\") + '"' if content.strip(b"\0") else "zeroinitializer"
        symbol.initializer = ll.FormattedConstant(symbol.value_type, escaped)
    if pool := unit.module.globals.get(POOL):
        pool.value_type = ll.ArrayType(I64, POOL_WORDS)
        pool.initializer, pool.align = pool.value_type(None), 64
