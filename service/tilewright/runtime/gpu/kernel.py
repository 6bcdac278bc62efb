"""A function that is compiled for a GPU, as users call it."""

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tilewright import targets
from tilewright.backends.cuda.emulation import Emulator
from tilewright.cuda import Device, Program, archive
from tilewright.cuda.dlpack import is_on_device
from tilewright.errors import InputError, VerificationError
from tilewright.runtime import exchange
from tilewright.runtime.arguments import unbundled
from tilewright.runtime.gpu.linking import Linked
from tilewright.runtime.kernel import BaseKernel


class DeviceKernel(BaseKernel):
    """Called as `Kernel` is, or with arrays on the GPU. Without a GPU, its emulation runs."""

    reads_the_clock = False

    def __init__(self, linked: Linked, text: Callable[[], str]) -> None:
        super().__init__(text)
        self.linked, self.target, self.parts = linked, linked.target, linked.codes
        self._is_on_trial = False

    def __call__(self, *values: Any) -> Any:
        """Returns None, the one result, or a tuple."""
        try:
            if self._interface is None:
                return self._call(*values)
            return exchange.with_declared_arrays(self._call, self._interface, values)
        except InputError as error:
            raise self.with_sources(error) from None

    def _call(self, *values: Any) -> Any:
        if targets.runs_here(self.target):
            return self._program(*values)
        if any(map(is_on_device, values)):
            message = f"the GPU of these arrays cannot run code for `{self.target.name}`"
            raise InputError.at("request", f"{message}\nsee `tilewright targets`")
        return in_both_orders(self.linked, *values) if self._is_on_trial else self._program(*values)

    @property
    def llvm(self) -> str:
        return "\n".join(f"; {name}\n{code.llvm}" for name, code in self.parts.items())

    @property
    def asm(self) -> str:
        return "\n".join(f"// {name}\n{code.asm}" for name, code in self.parts.items())

    @property
    def digest(self) -> str:
        """Equal for kernels with the same code and constants. Weights are not among those."""
        parts = [
            archive.written(self.linked.plan, {}),
            *(repr(it.data).encode() for it in self.parts.values()),
        ]
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def saved(self) -> bytes:
        """A file for `tilewright.cuda.load`."""
        return archive.written(self.linked.plan, self.linked.weights)

    def timer(self, *values: Any, module: str | None = None) -> Callable[[int], float]:
        targets.require_timeable(self.target)
        return self._program.timer(*values, module=module)

    def take_output(self) -> str:
        return ""

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[None]:
        """For verification: globals start and end as new, and an emulation looks for races."""
        has_variables = any(it.is_variable for code in self.parts.values() for it in code.data)
        self._is_on_trial = True
        try:
            yield
        finally:
            self._is_on_trial = False
            if has_variables:
                vars(self).pop("_program", None)

    @functools.cached_property
    def _program(self) -> Program:
        if targets.runs_here(self.target):
            return Program(self.linked.plan, self.linked.weights, Device())
        return _emulation(self.linked, backwards=False)


def _emulation(linked: Linked, *, backwards: bool) -> Program:
    sources = {name: code.llvm_source for name, code in linked.codes.items()}
    return Program(linked.plan, linked.weights, Emulator(sources, backwards=backwards))


def in_both_orders(linked: Linked, *values: Any) -> Any:
    """Emulates a call twice, with its threads in opposite orders. Not a bit may differ."""
    pairs = zip(values, linked.plan.arguments, strict=True)
    copies = [np.copy(value) if type_.is_written else value for value, type_ in pairs]
    returned = _emulation(linked, backwards=False)(*values)
    other = _emulation(linked, backwards=True)(*copies)
    if _bits(returned, *values) != _bits(other, *copies):
        raise VerificationError("its result depends on the order in which its threads run")
    return returned


def _bits(returned: Any, *values: Any) -> list[bytes]:
    return [np.asarray(value).tobytes() for value in (*unbundled(returned), *values)]
