"""Which function of a module runs."""

from iree.compiler import ir

from tilewright.errors import InputError, suggestion
from tilewright.ir.edit import symbol_name, walk
from tilewright.ir.tags import error_at

# Numbers on the declaration of a kernel that is compiled by itself, and on each call of one.
LINKED, CALL_NUMBER = "tilewright.linked", "tilewright.call"


def callee_name(call: ir.Operation) -> str:
    return ir.FlatSymbolRefAttr(call.attributes["callee"]).value


def calls_of(function: ir.Operation) -> list[ir.Operation]:
    name = symbol_name(function)
    ops = walk(function.parent or function)
    return [op for op in ops if op.name == "func.call" and callee_name(op) == name]


def function_type(function: ir.Operation) -> ir.FunctionType:
    return ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)


def has_body(function: ir.Operation) -> bool:
    return len(function.regions[0].blocks) > 0


def functions_by_name(module: ir.Module) -> dict[str, ir.Operation]:
    """Declarations included."""
    ops = (op.operation for op in module.body.operations)
    return {symbol_name(op): op for op in ops if op.name == "func.func"}


def find_entry(module: ir.Module, name: str | None) -> ir.Operation:
    """The named function; by default, the only defined one that no other calls."""
    declared = functions_by_name(module)
    defined = {key: function for key, function in declared.items() if has_body(function)}
    if not defined:
        message = "the program defines no function\nput its ops in a `func.func @name(...) {...}`"
        raise InputError.at("ir", message, 1, 1)
    if name is None:
        return _only_root(defined, uncalled_functions(module))
    name = name if name in declared else name.removeprefix("@")
    if name not in defined:
        cause = "is only declared" if name in declared else "is not in the program"
        raise InputError.at("request", f"the entry `{name}` {cause}\n{suggestion(name, defined)}")
    return defined[name]


def uncalled_functions(module: ir.Module) -> list[str]:
    """Those with a body that no other function calls."""
    defined = {key: op for key, op in functions_by_name(module).items() if has_body(op)}
    if len(defined) == 1:
        return list(defined)
    called = {
        callee_name(op)
        for name, function in defined.items()
        for op in walk(function)
        if op.name == "func.call" and callee_name(op) != name
    }
    return [name for name in defined if name not in called]


def _only_root(defined: dict[str, ir.Operation], roots: list[str]) -> ir.Operation:
    if len(roots) == 1:
        return defined[roots[0]]
    choices = roots or list(defined)
    listed = ", ".join(f"`{name}`" for name in choices)
    message = f"several functions could be the entry: {listed}\nchoose one with `entry`"
    raise error_at(defined[choices[1]], message)
