"""The first GPU, through NVIDIA's bindings of the driver."""

import functools
import importlib
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tilewright.cuda.machine import Memory
from tilewright.cuda.plan import Launch
from tilewright.errors import InputError, InternalError, LimitError


class DeviceError(InternalError):
    """The driver has refused a call."""


@dataclass(frozen=True)
class Card:
    name: str
    capability: int
    # The most that one block can have.
    shared_bytes: int

    def can_run(self, capability: int, shared_bytes: int) -> bool:
        return self.capability >= capability and self.shared_bytes >= shared_bytes


@functools.cache
def _driver() -> Any:
    return importlib.import_module("cuda.bindings.driver")


def _call(name: str, *arguments: object) -> Any:
    status, *results = getattr(_driver(), name)(*arguments)
    if status == _driver().CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        raise LimitError.at("request", "the GPU has run out of memory")
    if status:
        raise DeviceError(f"{name} failed with {status.name}")
    return results[0] if results else None


@functools.cache
def find_card() -> Card | None:
    """None without the bindings, a driver or a GPU. After this, a forked child cannot use one."""
    try:
        _call("cuInit", 0)
    except (ImportError, RuntimeError, DeviceError):
        return None
    device, kinds = _call("cuDeviceGet", 0), _driver().CUdevice_attribute
    major, minor, shared_bytes = (
        _call("cuDeviceGetAttribute", getattr(kinds, f"CU_DEVICE_ATTRIBUTE_{name}"), device)
        for name in (
            "COMPUTE_CAPABILITY_MAJOR",
            "COMPUTE_CAPABILITY_MINOR",
            "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN",
        )
    )
    name = _call("cuDeviceGetName", 128, device).partition(b"\0")[0].decode()
    return Card(name, 10 * major + minor, shared_bytes)


@functools.cache
def open_context() -> Any:
    """The primary one, which PyTorch and CuPy use too."""
    if find_card() is None:
        hint = "it takes an NVIDIA driver, and `pip install 'tilewright[cuda]'`"
        raise InputError.at("request", f"this machine has no GPU that can be used\n{hint}")
    return _call("cuDevicePrimaryCtxRetain", _call("cuDeviceGet", 0))


def _in_context(name: str, *arguments: object) -> Any:
    """Any thread may call, and each has a current context of its own."""
    _call("cuCtxSetCurrent", open_context())
    return _call(name, *arguments)


def _release_with(owner: object, name: str, handle: object) -> None:
    weakref.finalize(owner, _in_context, name, handle).atexit = False


class Device:
    """A `Machine`. Its stream waits for the default one, and the default one for it."""

    def __init__(self) -> None:
        self._stream = _in_context("cuStreamCreate", 0)
        _release_with(self, "cuStreamDestroy", self._stream)
        self._modules: dict[str, Any] = {}

    def allocate(self, byte_count: int) -> Memory:
        memory = Memory(int(_in_context("cuMemAlloc", max(byte_count, 1))))
        _release_with(memory, "cuMemFree", memory.address)
        return memory

    def upload(self, address: int, array: np.ndarray) -> None:
        if array.nbytes:
            _in_context("cuMemcpyHtoD", address, array.ctypes.data, array.nbytes)

    def download(self, address: int, array: np.ndarray) -> None:
        if array.nbytes:
            _in_context("cuMemcpyDtoH", array.ctypes.data, address, array.nbytes)

    def launcher(self, launch: Launch, ptx: str) -> Callable[[np.ndarray], None]:
        if launch.module not in self._modules:
            self._modules[launch.module] = _in_context("cuModuleLoadData", ptx.encode() + b"\0")
            _release_with(self, "cuModuleUnload", self._modules[launch.module])
        module = self._modules[launch.module]
        function = _in_context("cuModuleGetFunction", module, launch.function.encode())
        most = _driver().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        _call("cuFuncSetAttribute", function, most, launch.shared_bytes)
        shape = launch.blocks, 1, 1, launch.threads, 1, 1, launch.shared_bytes
        words = np.zeros(2 + len(launch.operands), np.int64)
        pointers = words.ctypes.data + 8 * np.arange(words.size, dtype=np.int64)

        def start(parameters: np.ndarray) -> None:
            words[:] = parameters
            _in_context("cuLaunchKernel", function, *shape, self._stream, pointers.ctypes.data, 0)

        return start

    def timer(self, work: Callable[[], None]) -> Callable[[int], float]:
        """The launches are recorded as a graph, so that Python's time between them is left out."""
        mode = _driver().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
        _in_context("cuStreamBeginCapture", self._stream, mode)
        try:
            work()
        finally:
            graph = _call("cuStreamEndCapture", self._stream)
        recorded = _call("cuGraphInstantiate", graph, 0)
        _call("cuGraphDestroy", graph)
        start, end = _call("cuEventCreate", 0), _call("cuEventCreate", 0)

        def timer(calls: int, _kept_alive: object = work) -> float:
            _in_context("cuEventRecord", start, self._stream)
            for _ in range(calls):
                _call("cuGraphLaunch", recorded, self._stream)
            _call("cuEventRecord", end, self._stream)
            _call("cuEventSynchronize", end)
            return float(_call("cuEventElapsedTime", start, end)) / 1e3

        _release_with(timer, "cuGraphExecDestroy", recorded)
        for event in (start, end):
            _release_with(timer, "cuEventDestroy", event)
        return timer
