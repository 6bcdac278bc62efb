"""What the functions around an exported kernel are written with."""

from collections.abc import Sequence

from llvmlite import ir as ll

from tilewright.backends.llvm.instructions import I8, I32, Builder, LLType, LLValue, address_of


def define(
    module: ll.Module, name: str, result: LLType, parameters: Sequence[LLType]
) -> tuple[Builder, Sequence[LLValue]]:
    function = ll.Function(module, ll.FunctionType(result, parameters), name)
    return ll.IRBuilder(function.append_basic_block()), function.args


def constant(module: ll.Module, content: bytes) -> LLValue:
    type_ = ll.ArrayType(I8, len(content))
    symbol = ll.GlobalVariable(module, type_, module.get_unique_name(".constant"))
    symbol.initializer = type_(bytearray(content))
    symbol.global_constant, symbol.linkage = True, "private"
    return address_of(symbol)


def return_if(builder: Builder, condition: LLValue, status: int) -> None:
    with builder.if_then(condition, likely=False):
        builder.ret(I32(status))
