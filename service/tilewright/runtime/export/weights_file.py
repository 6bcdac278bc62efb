"""Weights in a file beside the object, and the C function that reads them."""

import hashlib
import itertools
import os
from collections.abc import Sequence

from llvmlite import ir as ll

from tilewright.backends.llvm.instructions import (
    I8,
    I32,
    I64,
    NULL,
    PTR,
    Builder,
    LLValue,
    address_of,
    call,
)
from tilewright.errors import InputError
from tilewright.protocol.files import WEIGHTS_MARK
from tilewright.runtime.export.definitions import constant, define, return_if
from tilewright.runtime.export.guard import chosen_variant
from tilewright.runtime.export.statuses import Statuses
from tilewright.runtime.export.variants import Variant

LOADED = "tilewright_weights_are_loaded"


class WeightsFile:
    """The mark, a digest of all that follows, and then the weights one after another."""

    def __init__(self, variants: Sequence[Variant]) -> None:
        self._variants = variants
        self.arrays = {name: it for each in variants for name, it in each.weights.items()}
        if not self.arrays:
            message = "the program has no weights to put in a file"
            raise InputError.at("request", f"{message}\nleave out --weights-file")
        self._head = WEIGHTS_MARK + hashlib.sha256(" ".join(self.arrays).encode()).digest()
        sizes = (array.size for array in self.arrays.values())
        starts = itertools.accumulate(sizes, initial=len(self._head))
        self._offsets = dict(zip(self.arrays, starts, strict=False))

    def content(self) -> bytes:
        return b"".join([self._head, *(array.data for array in self.arrays.values())])

    def define_loader(self, module: ll.Module, name: str, statuses: Statuses) -> None:
        """It reads only those of the variant that this CPU runs."""
        loaded = ll.GlobalVariable(module, I32, LOADED)
        loaded.initializer = I32(0)
        builder, (path,) = define(module, name, I32, [PTR])
        chosen = chosen_variant(builder, [it.target for it in self._variants])
        return_if(builder, builder.icmp_signed("<", chosen, I32(0)), statuses.wrong_cpu)
        file = call(builder, "fopen", PTR, path, constant(module, b"rbe\0"))
        return_if(builder, builder.icmp_unsigned("==", file, NULL), statuses.no_file)
        status = builder.call(self._reader(module, loaded, statuses), [file, chosen])
        call(builder, "fclose", I32, file)
        builder.ret(status)

    def _reader(self, module: ll.Module, loaded: LLValue, statuses: Statuses) -> LLValue:
        builder, (file, chosen) = define(module, "tilewright_read_weights", I32, [PTR, I32])

        def require_zero(value: LLValue, status: int) -> None:
            return_if(builder, builder.icmp_signed("!=", value, value.type(0)), status)

        def read(place: LLValue, offset: int, size: int, status: int) -> None:
            require_zero(call(builder, "fseek", I32, file, I64(offset), I32(os.SEEK_SET)), status)
            count = call(builder, "fread", I64, place, I64(1), I64(size), file)
            require_zero(builder.sub(count, I64(size)), status)

        head, size = builder.alloca(I8, len(self._head)), len(self._head)
        head.type = PTR
        read(head, 0, size, statuses.other_file)
        difference = call(builder, "memcmp", I32, head, constant(module, self._head), I64(size))
        require_zero(difference, statuses.other_file)
        builder.store_atomic(I32(0), loaded, "release", 4)
        places = {name: address_of(ll.GlobalVariable(module, I8, name)) for name in self.arrays}
        for number, variant in enumerate(self._variants):
            with builder.if_then(builder.icmp_signed("==", chosen, I32(number))):
                for name, array in variant.weights.items():
                    read(places[name], self._offsets[name], array.size, statuses.short_file)
        builder.store_atomic(I32(1), loaded, "release", 4)
        builder.ret(I32(0))
        return builder.function


def are_missing(builder: Builder) -> LLValue:
    loaded = builder.load_atomic(builder.module.globals[LOADED], "acquire", 4)
    return builder.icmp_signed("==", loaded, I32(0))
