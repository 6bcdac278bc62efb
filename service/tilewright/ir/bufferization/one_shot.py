"""MLIR's bufferization, which takes a module, on one function."""

from iree.compiler import ir

from tilewright.errors import InputError, InternalError
from tilewright.ir import build
from tilewright.ir.context import run_passes
from tilewright.ir.edit import before, create, erase, operations, symbol_name, walk
from tilewright.ir.entry import callee_name, function_type
from tilewright.ir.tags import file_position, position

INSERTIONS = (
    "tensor.insert_slice",
    "tensor.parallel_insert_slice",
    "bufferization.materialize_in_destination",
)
BUFFERIZE = (
    "one-shot-bufferize{unknown-type-conversion=identity-layout-map allow-return-allocs-from-loops}"
)


def one_shot_bufferize(function: ir.Operation) -> None:
    module = function.parent
    assert module is not None
    symbols = ir.SymbolTable(module)
    alone = ir.Module.create()
    with ir.InsertionPoint(alone.body):
        borrowed = _declare_symbols(function, symbols)
    with before(function):
        bookmark = create("builtin.module", regions=1)
    alone.body.append(function)
    try:
        if any(op.name in INSERTIONS for op in walk(function)):
            run_passes(alone.operation, "eliminate-empty-tensors")
        run_passes(alone.operation, BUFFERIZE)
    except InternalError as error:
        raise _refusal(function, error) from None
    finally:
        function.move_before(bookmark)
        erase(bookmark)
    _adopt(
        [op for op in operations(alone.body) if symbol_name(op) not in borrowed], function, symbols
    )


def _declare_symbols(function: ir.Operation, symbols: ir.SymbolTable) -> set[str]:
    """Stand-ins for the globals and other functions that the function names."""
    callees = {callee_name(op) for op in walk(function) if op.name == "func.call"}
    used_globals = set(map(_global_name, _global_uses(function)))
    for name in callees - {symbol_name(function)}:
        build.function(name, function_type(symbols[name].operation))
    for name in sorted(used_globals):
        symbols[name].operation.clone()
    return callees | used_globals


def _global_uses(function: ir.Operation) -> list[ir.Operation]:
    return [op for op in walk(function) if op.name == "memref.get_global"]


def _global_name(use: ir.Operation) -> str:
    return ir.FlatSymbolRefAttr(use.attributes["name"]).value


def _adopt(constants: list[ir.Operation], function: ir.Operation, symbols: ir.SymbolTable) -> None:
    """Moves new globals next to the function, under names that are free there."""
    names = {}
    for constant in constants:
        old_name = symbol_name(constant)
        with ir.InsertionPoint(function):
            adopted = constant.clone()
        names[old_name] = symbols.insert(adopted).value
    for use in _global_uses(function):
        if name := names.get(_global_name(use)):
            use.attributes["name"] = ir.FlatSymbolRefAttr.get(name)


def _refusal(function: ir.Operation, error: InternalError) -> Exception:
    cause = error.__cause__
    if not isinstance(cause, ir.MLIRError) or not cause.error_diagnostics:
        return error
    fault = cause.error_diagnostics[0]
    message = f"this op cannot be put on buffers: {fault.message}\nwrite this part on memrefs"
    return InputError.at("ir", message, *(file_position(fault.location) or position(function)))
