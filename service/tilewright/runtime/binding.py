"""A kernel as a value that `@njit` code can call.

numba never unloads what it has compiled. So nothing is compiled for one kernel: its type depends on
the signature alone, and a caller keeps the kernel alive for as long as the caller itself lives.
"""

from typing import Any

from numba import types
from numba.core import imputils, typing
from numba.extending import NativeValue, models, register_model, unbox

from tilewright.backends.cpu.instructions import I64, LLValue
from tilewright.backends.cpu.signature import Signature
from tilewright.runtime import wrapper


class Bound:
    """The handle is valid while `owner` lives."""

    def __init__(self, signature: Signature, handle: int, owner: object) -> None:
        self._numba_type_ = BoundType(signature)
        self._call = wrapper.dispatcher(signature)
        self._owner = owner
        self.handle = handle

    def __call__(self, *arguments: Any) -> Any:
        return self._call(self.handle, *arguments)


class BoundType(types.Callable):  # type: ignore[misc]
    def __init__(self, signature: Signature) -> None:
        super().__init__(f"kernel({signature})")
        self.signature = signature

    def get_call_type(self, context: Any, arguments: Any, keywords: Any) -> Any:
        if keywords:
            return None
        wrapper.check_types(self.signature, arguments)
        return typing.signature(wrapper.result_type(self.signature.results), *arguments, recvr=self)

    def get_call_signatures(self) -> tuple[list[Any], bool]:
        return [], True

    def get_impl_key(self, signature: Any) -> type:
        return BoundType


@register_model(BoundType)
class _Handle(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, type_: BoundType) -> None:
        super().__init__(manager, type_, I64)


def _constant(context: Any, builder: Any, type_: BoundType, bound: Bound) -> LLValue:
    # A library lives as long as its function, and as any library that calls it.
    vars(context.active_code_library).setdefault("tilewright_kernels", []).append(bound)
    return I64(bound.handle)


def _argument(type_: BoundType, bound: LLValue, unboxer: Any) -> Any:
    handle = unboxer.pyapi.object_getattr_string(bound, "handle")
    number = unboxer.pyapi.long_as_longlong(handle)
    unboxer.pyapi.decref(handle)
    return NativeValue(number)


def _call(context: Any, builder: Any, typed: Any, operands: Any) -> LLValue:
    (type_, *given), (handle, *values) = typed.args, operands
    return wrapper.emit_call(type_.signature, context, builder, handle, given, values)


imputils.lower_constant(BoundType)(_constant)
unbox(BoundType)(_argument)
imputils.lower_builtin(BoundType, BoundType, types.VarArg(types.Any))(_call)
