"""A kernel as a numba dispatcher.

numba never unloads what it has compiled. So nothing is compiled for one kernel unless that is asked
for: its type depends on the signature alone, and a caller keeps it alive while the caller lives.
"""

from typing import Any

from numba import types
from numba.core import imputils, typing
from numba.core.registry import CPUDispatcher
from numba.extending import NativeValue, models, register_model, unbox

from tilewright.backends.cpu.signature import Signature
from tilewright.backends.llvm.instructions import I64, LLValue
from tilewright.runtime import numba_calls


class KernelDispatcher(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, caller: numba_calls.Caller) -> None:
        self.caller, self.handle = caller, caller.handle

        def kernel(*arguments: Any) -> Any:
            return self(*arguments)

        super().__init__(kernel, targetoptions={"nopython": True, "nogil": True})

    def __call__(self, *arguments: Any) -> Any:
        return self.caller(*arguments)

    @property
    def _numba_type_(self) -> "KernelType":
        return KernelType(self.caller.signature)


class KernelType(types.Callable):  # type: ignore[misc]
    def __init__(self, signature: Signature) -> None:
        super().__init__(f"kernel({signature})")
        self.signature = signature

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return None
        numba_calls.check_types(self.signature, arguments)
        result = numba_calls.result_type(self.signature.results)
        return typing.signature(result, *arguments, recvr=self)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> type:
        return KernelType


@register_model(KernelType)
class _Handle(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, type_: KernelType) -> None:
        super().__init__(manager, type_, I64)


def _constant(context: Any, builder: Any, type_: KernelType, kernel: KernelDispatcher) -> LLValue:
    # A library lives as long as its function, and as any library that calls it.
    vars(context.active_code_library).setdefault("tilewright_kernels", []).append(kernel.caller)
    return I64(kernel.handle)


def _argument(type_: KernelType, kernel: LLValue, unboxer: Any) -> Any:
    handle = unboxer.pyapi.object_getattr_string(kernel, "handle")
    number = unboxer.pyapi.long_as_longlong(handle)
    unboxer.pyapi.decref(handle)
    return NativeValue(number)


def _call(context: Any, builder: Any, typed: Any, operands: Any) -> LLValue:
    (type_, *given), (handle, *values) = typed.args, operands
    return numba_calls.emit_call(type_.signature, context, builder, handle, given, values)


imputils.lower_constant(KernelType)(_constant)
unbox(KernelType)(_argument)
imputils.lower_builtin(KernelType, KernelType, types.VarArg(types.Any))(_call)
