"""What the compiled reference asks of Python: memory, printing, the clock and its results."""

import ctypes
from collections.abc import Callable, Sequence

import numpy as np

from tilewright.verify.reference.control import add_printed
from tilewright.verify.reference.failures import UnsupportedError
from tilewright.verify.reference.reading import Array, DType

# Takes the number of a service, and the address of its words.
CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.POINTER(ctypes.c_int64))
MOST_BYTES = 1 << 31
MOST_PRINTED = 1 << 20

Service = Callable[["Host", list[int]], int | None]


class Host:
    def __init__(self, services: Sequence[tuple[Service, int]], garbage: int) -> None:
        """Each service comes with the number of its words."""
        self.results: list[Array] = []
        self.printed: list[Array | str] = []
        self.failure: UnsupportedError | None = None
        self.callback = CALLBACK(self._serve)
        self._services = services
        self._garbage = garbage
        self._blocks: dict[int, Array] = {}
        self._globals: dict[str, Array] = {}
        self._readings = 0

    def allocate(self, words: list[int]) -> int:
        if not 0 <= words[0] <= MOST_BYTES:
            raise UnsupportedError("its buffers are too large")
        block = np.full(words[0] + 1, self._garbage, np.uint8)
        self._blocks[block.ctypes.data] = block
        return int(block.ctypes.data)

    def free(self, words: list[int]) -> None:
        self._blocks.pop(words[0], None)

    def read_clock(self, _: list[int]) -> int:
        self._readings += 1
        return self._readings

    def variable(self, name: str, initial: Array | None, byte_count: int) -> int:
        if name not in self._globals:
            unset = np.full(byte_count + 1, self._garbage, np.uint8)
            self._globals[name] = unset if initial is None else initial.copy()
        return int(self._globals[name].ctypes.data)

    def show(self, item: Array | str) -> None:
        if len(self.printed) > MOST_PRINTED:
            raise UnsupportedError("it prints too much")
        add_printed(self.printed, item)

    def _serve(self, number: int, words: "ctypes._Pointer[ctypes.c_int64]") -> int:
        service, count = self._services[number]
        try:
            return service(self, list(words[:count])) or 0
        except UnsupportedError as error:
            self.failure = error
            return -1


def array_at(words: list[int], dtype: DType) -> Array:
    """A copy of the buffer whose address, sizes and strides these are."""
    address, *layout = words
    shape, strides = layout[: len(layout) // 2], layout[len(layout) // 2 :]
    if 0 in shape:
        return np.empty(shape, dtype)
    reaches = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    first = sum(reach for reach in reaches if reach < 0)
    span = sum(map(abs, reaches)) + dtype.itemsize
    memory = (ctypes.c_char * span).from_address(address + first)
    return np.ndarray(shape, dtype, memoryview(memory), -first, strides).copy()
