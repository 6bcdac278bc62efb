"""Calls a kernel's C function from numba.

The wrapper depends on the signature alone, so kernels that share one share its compilation.
"""

import functools
import sys
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir as ll
from numba import types
from numba.core import cgutils
from numba.core.errors import NumbaError
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from tilewright.backends.cpu.signature import Signature, Slot
from tilewright.backends.llvm import state
from tilewright.backends.llvm.instructions import F64, I8, I32, I64, LLValue
from tilewright.errors import InputError
from tilewright.runtime import native
from tilewright.runtime.arguments import check, swapped
from tilewright.runtime.loading import LoadedCode

# numba's own IR still has typed pointers.
BYTES, WORDS = I8.as_pointer(), I64.as_pointer()
ENTRY_TYPE = ll.FunctionType(I32, [WORDS] * 3)
MANAGE_MEMORY = 2  # its position in numba's NRT_api_functions
# Compiled code refers to these objects by their addresses.
DTYPE, IS_NATIVE = sys.intern("dtype"), sys.intern("isnative")


class Caller:
    """`handle` is the address of two words: the C function, and an object that raises a fault."""

    UNTYPED = (InputError, NumbaError, NotImplementedError, OverflowError, TypeError, ValueError)

    def __init__(self, loaded: LoadedCode) -> None:
        self.signature = loaded.code.signature
        # It also keeps the code loaded.
        self._fail = loaded.fail
        self._words = np.array([loaded.address, id(self._fail)], np.int64)
        self.handle: int = self._words.ctypes.data
        # It may raise any of UNTYPED, which `arguments.check` then puts into words.
        self.call = functools.partial(_dispatcher(self.signature), self.handle)

    def __call__(self, *values: Any) -> Any:
        try:
            return self.call(*values)
        except self.UNTYPED:
            check(self.signature, values)
            raise


@functools.cache
def _dispatcher(signature: Signature) -> Any:
    call = _intrinsic(signature)
    # numba takes a tenth of a microsecond to gather `*arguments`, which small kernels feel.
    by_count = {
        1: lambda handle, a: call(handle, (a,)),
        2: lambda handle, a, b: call(handle, (a, b)),
        3: lambda handle, a, b, c: call(handle, (a, b, c)),
        4: lambda handle, a, b, c, d: call(handle, (a, b, c, d)),
    }
    function = by_count.get(len(signature.parameters), lambda handle, *all_: call(handle, all_))
    # As long again goes to counting references to the arguments, which only results need.
    return numba.njit(function, _nrt=any(slot.rank is not None for slot in signature.results))


def _intrinsic(signature: Signature) -> Any:
    def emit(context: Any, builder: Any, typed: Any, operands: Any) -> LLValue:
        values = cgutils.unpack_tuple(builder, operands[1], len(signature.parameters))
        return emit_call(
            signature, context, builder, operands[0], typed.args[1], values, holds_gil=True
        )

    def call(typing_context: Any, handle: Any, arguments: Any) -> Any:
        check_types(signature, list(arguments))
        return result_type(signature.results)(types.int64, arguments), emit

    return intrinsic(call)


def check_types(signature: Signature, given: Sequence[Any]) -> None:
    check(signature, [_example(types.unliteral(type_)) for type_ in given])


def _example(type_: Any) -> Any:
    """A Python value of a numba type."""
    if isinstance(type_, types.Array):
        array = np.empty([0] * type_.ndim, as_dtype(type_.dtype))
        array.flags.writeable = type_.mutable
        return array
    if isinstance(type_, types.Number | types.Boolean):
        return as_dtype(type_).type()
    return [] if isinstance(type_, types.List) else type_


def _type_of(slot: Slot) -> Any:
    if slot.rank is not None:
        return types.Array(numba.from_dtype(slot.carrier), slot.rank, "C")
    if slot.is_float:
        return types.float64
    return types.boolean if slot.element == "i1" else types.int64


def result_type(slots: Sequence[Slot]) -> Any:
    if len(slots) < 2:
        return _type_of(slots[0]) if slots else types.none
    return types.BaseTuple.from_types([_type_of(slot) for slot in slots])


def emit_call(
    signature: Signature,
    context: Any,
    builder: Any,
    address: LLValue,
    given: Sequence[Any],
    values: Sequence[LLValue],
    *,
    holds_gil: bool = False,
) -> LLValue:
    """A caller that is known to hold the GIL gives it up while the kernel runs."""
    # Declaring an address of this process makes numba refuse to cache the function on disk.
    context.add_dynamic_addr(builder, native.address("tilewright_give_back"), "tilewright")
    handle = builder.inttoptr(address, WORDS)
    for number, (type_, value) in enumerate(zip(given, values, strict=True)):
        if isinstance(type_, types.Array):
            parent = context.make_array(type_)(context, builder, value).parent
            _check_byte_order(context, builder, parent, as_dtype(type_.dtype), number, holds_gil)
    words = [
        word
        for slot, type_, value in zip(signature.parameters, given, values, strict=True)
        for word in _argument_words(context, builder, slot, type_, value)
    ]
    lengths = len(words), signature.result_words, state.MAX_DETAILS
    arguments, results, details = (cgutils.alloca_once(builder, I64, n + 1) for n in lengths)
    for position, word in enumerate(words):
        builder.store(word, builder.gep(arguments, [I64(position)]))
    entry = builder.inttoptr(builder.load(handle), ENTRY_TYPE.as_pointer())
    python = context.get_python_api(builder)
    thread = python.save_thread() if holds_gil else None
    status = builder.call(entry, [arguments, results, details])
    if holds_gil:
        python.restore_thread(thread)
    with cgutils.if_unlikely(builder, builder.icmp_signed("!=", status, I32(0))):
        numbers = [builder.zext(status, I64), *_load(builder, details, state.MAX_DETAILS)]
        _raise(context, builder, _load(builder, handle, 2)[1], numbers)
    returned = iter(_load(builder, results, signature.result_words))
    parts = [_result(context, builder, slot, returned) for slot in signature.results]
    if len(parts) < 2:
        return parts[0] if parts else context.get_dummy_value()
    return context.make_tuple(builder, result_type(signature.results), parts)


def _check_byte_order(
    context: Any, builder: Any, parent: LLValue, plain: object, number: int, holds_gil: bool
) -> None:
    """numba takes a swapped array for a plain one if it has seen such a plain one before.

    An array that numba made has no Python object for a parent, or one that has no dtype.
    `plain` is the one object that NumPy keeps for the usual dtype, so most arrays have just that.
    """
    python = context.get_python_api(builder)

    def attribute(owner: LLValue, name: str) -> LLValue:
        """Borrowed: the owner holds both of those that are asked for."""
        found = python.object_getattr(owner, builder.inttoptr(I64(id(name)), python.pyobj))
        python.decref(found)
        return found

    with builder.if_then(cgutils.is_not_null(builder, parent)):
        is_swapped = cgutils.alloca_once_value(builder, cgutils.false_bit)
        lock = None if holds_gil else python.gil_ensure()
        dtype = attribute(parent, DTYPE)
        is_other = builder.icmp_signed("!=", builder.ptrtoint(dtype, I64), I64(id(plain)))
        with builder.if_else(cgutils.is_null(builder, dtype)) as (missing, present):
            with missing:
                python.err_clear()
            with present, builder.if_then(is_other):
                is_native = builder.ptrtoint(attribute(dtype, IS_NATIVE), I64)
                builder.store(builder.icmp_signed("==", is_native, I64(id(False))), is_swapped)
        if not holds_gil:
            python.gil_release(lock)
        with cgutils.if_unlikely(builder, builder.load(is_swapped)):
            context.call_conv.return_user_exc(
                builder, InputError, (tuple(swapped(number).diagnostics),)
            )


def _load(builder: Any, words: LLValue, count: int) -> list[LLValue]:
    return [builder.load(builder.gep(words, [I64(position)])) for position in range(count)]


def _argument_words(
    context: Any, builder: Any, slot: Slot, type_: Any, value: LLValue
) -> list[LLValue]:
    if slot.rank is None:
        wide = types.float64 if slot.is_float else types.int64
        return [builder.bitcast(context.cast(builder, value, type_, wide), I64)]
    array = context.make_array(type_)(context, builder, value)
    sizes, strides = (cgutils.unpack_tuple(builder, part) for part in (array.shape, array.strides))
    return [builder.ptrtoint(array.data, I64), *sizes, *strides]


def _raise(context: Any, builder: Any, fail: LLValue, numbers: list[LLValue]) -> None:
    """Lets Python word the fault, and leaves with the exception that it raised."""
    python = context.get_python_api(builder)
    lock = python.gil_ensure()
    objects = [python.long_from_longlong(number) for number in numbers]
    python.call_function_objargs(builder.inttoptr(fail, python.pyobj), objects)
    for number in objects:
        python.decref(number)
    python.gil_release(lock)
    context.call_conv.return_exc(builder)


def _result(context: Any, builder: Any, slot: Slot, words: Any) -> LLValue:
    type_, first = _type_of(slot), next(words)
    if slot.rank is None:
        return (
            builder.bitcast(first, F64)
            if slot.is_float
            else context.cast(builder, first, types.int64, type_)
        )
    sizes = [next(words) for _ in range(slot.rank)]
    strides = [I64(slot.dtype.itemsize)]
    for size in reversed(sizes):
        strides.insert(0, builder.mul(strides[0], size))
    # numba gives the block back to the pool when the last view of the array is gone.
    manage_type = ll.FunctionType(BYTES, [I64, I64]).as_pointer()
    functions = builder.bitcast(context.nrt.get_nrt_api(builder), manage_type.as_pointer())
    manage = builder.load(builder.gep(functions, [I64(MANAGE_MEMORY)]))
    owner = builder.call(manage, [first, I64(native.address("tilewright_give_back"))])
    array = context.make_array(type_)(context, builder)
    data = builder.inttoptr(first, array.data.type)
    populate_array(array, data, sizes, strides[1:], slot.dtype.itemsize, owner)
    return array._getvalue()
