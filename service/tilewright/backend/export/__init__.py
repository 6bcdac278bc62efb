"""A kernel as an object file and a C header, which need no Python."""

import re

from iree.compiler import ir
from llvmlite import binding
from llvmlite import ir as ll

from tilewright.backend import codegen
from tilewright.backend.entry import POOL
from tilewright.backend.export.functions import public_functions
from tilewright.backend.export.header import header_text
from tilewright.backend.export.interface import describe
from tilewright.backend.instructions import I64
from tilewright.backend.translation import translate
from tilewright.backend.unit import Unit
from tilewright.errors import InputError
from tilewright.ir.entry import find_entry

POOL_WORDS = 4 + 256  # %Pool in runtime.ll
# The words of C and C++, and the functions that LLVM calls of its own accord.
RESERVED = re.compile(
    "alignas|alignof|and|asm|auto|bool|break|case|catch|char|class|const|constexpr|continue|default"
    "|delete|do|double|else|enum|explicit|export|extern|false|float|for|friend|goto|if|inline|int"
    "|long|mutable|namespace|new|not|nullptr|operator|or|private|protected|public|register|restrict"
    "|return|short|signed|sizeof|static|struct|switch|template|this|throw|true|try|typedef|typename"
    "|typeof|union|unsigned|using|virtual|void|volatile|while|xor"
    r"|main|mem(cpy|move|set)|(fmod|fma|ceil|floor|round|roundeven|trunc|sqrt)f?|tilewright\w*"
)


def export(module: ir.Module, entry: str | None, name: str, threads: int = 1) -> tuple[bytes, str]:
    """The object file, for this machine's CPU, and its header. `name` names the C function."""
    unit, signature = translate(module, entry, threads=threads, checked=True, exported=True)
    _define_data(unit)
    context = binding.create_context()
    linked = codegen.parse(codegen.text_of(unit.module), context)
    linked.link_in(codegen.parse(codegen.runtime_text(), context))
    needed = {function.name for function in linked.functions if function.is_declaration}
    _check_name(name, needed)
    with module.context:
        interface = describe(name, find_entry(module, entry), signature)
    linked.link_in(codegen.parse(str(public_functions(interface, unit.faults)), context))
    for symbol in (*linked.functions, *linked.global_variables):
        if not symbol.is_declaration and symbol.name not in interface.symbols:
            symbol.linkage = "internal"
    object_file = codegen.target().emit_object(codegen.optimize(linked))
    return object_file, header_text(interface, needed)


def _check_name(name: str, taken: set[str]) -> None:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        hint = "start with a letter, and use only letters, digits and `_`"
        raise InputError.at("request", f"`{name}` cannot name a C function\n{hint}")
    if name in taken or RESERVED.fullmatch(name):
        message = f"`{name}` cannot name the C function: it is taken\ntry `my_{name}`"
        raise InputError.at("request", message)


def _define_data(unit: Unit) -> None:
    for name, array in unit.data.items():
        symbol, content = unit.module.globals[name], array.tobytes()
        escaped = 'c"\\' + content.hex("\\") + '"' if content.strip(b"\0") else "zeroinitializer"
        symbol.initializer = ll.FormattedConstant(symbol.value_type, escaped)
    if pool := unit.module.globals.get(POOL):
        pool.value_type = ll.ArrayType(I64, POOL_WORDS)
        pool.initializer, pool.align = pool.value_type(None), 64
