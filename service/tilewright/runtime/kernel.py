"""A compiled function, as users call it."""

from __future__ import annotations

import contextlib
import functools
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from tilewright.backends.cpu import ObjectCode
from tilewright.backends.cpu.signature import Signature
from tilewright.errors import InputError
from tilewright.ir.declared import Interface
from tilewright.protocol import KernelReport, Verification
from tilewright.runtime import arguments, exchange
from tilewright.runtime.loading import LoadedCode

if TYPE_CHECKING:
    from tilewright.runtime.dispatcher import KernelDispatcher
    from tilewright.runtime.numba_calls import Caller


class BaseKernel:
    """What the kernels of CPUs and of GPUs have in common."""

    def __init__(self, text: Callable[[], str]) -> None:
        """`text` gives the IR that the code was made from."""
        self.verification = Verification(status="off")
        self.kernels: list[KernelReport] = []
        self.remarks: list[str] = []
        # Names, in a fault, the nodes that its ops came from.
        self.with_sources: Callable[[InputError], InputError] = lambda fault: fault
        self._interface: Interface | None = None
        self._text = text

    def declare(self, interface: Interface) -> None:
        """From now on it takes and returns these types, and not the ones that hold them."""
        self._interface = None if interface.is_plain else interface

    @functools.cached_property
    def ir(self) -> str:
        return self._text()


class Kernel(BaseKernel):
    """Called with arrays, tensors and numbers. Memrefs change in place; tensors never do."""

    def __init__(
        self, code: ObjectCode, load: Callable[[], LoadedCode], text: Callable[[], str]
    ) -> None:
        super().__init__(text)
        self.code, self.target = code, code.target
        self._load = load
        self._call: Callable[..., Any] | None = None

    @functools.cached_property
    def loaded(self) -> LoadedCode:
        """Only when it is to run, since a model's weights are prepared then."""
        loaded = self._load()
        del self._load  # It holds the weights as they were given.
        return loaded

    @functools.cached_property
    def _caller(self) -> Caller:
        from tilewright.runtime.numba_calls import Caller  # Deferred: numba loads slowly.

        return Caller(self.loaded)

    def make_ready(self) -> Callable[..., Any]:
        """Does what a first call would. After that, threads may share the kernel."""
        signature, call = self.code.signature, self._caller.call
        slots = signature.parameters + signature.results
        has_halves = any(slot.element in ("f16", "bf16") for slot in slots)
        self._call = functools.partial(_with_halves, signature, call) if has_halves else call
        return self._call

    def __call__(self, *values: Any) -> Any:
        """Returns None, the one result, or a tuple."""
        if self._interface is not None:
            return exchange.call(self._call_on_arrays, self.code.signature, self._interface, values)
        call = self._call or self.make_ready()
        try:
            return call(*values)
        except self._caller.UNTYPED as error:
            if not any(map(exchange.is_foreign, values)):
                self._fail(error, values)
        # From now on, since an attempt that fails takes far longer than a look at the types.
        signature = self.code.signature
        self._interface = Interface(
            [None] * len(signature.parameters), [None] * len(signature.results)
        )
        return self(*values)

    def _call_on_arrays(self, *values: Any) -> Any:
        call = self._call or self.make_ready()
        try:
            return call(*values)
        except self._caller.UNTYPED as error:
            self._fail(error, values)

    def _fail(self, error: Exception, values: Sequence[Any]) -> NoReturn:
        arguments.check(self.code.signature, arguments.carried(self.code.signature, values))
        if isinstance(error, InputError):
            raise self.with_sources(error) from None
        raise error

    @functools.cached_property
    def function(self) -> KernelDispatcher:
        """The kernel for `@njit` code to call. It takes f16 and bf16 arrays as uint16 views."""
        from tilewright.runtime.dispatcher import KernelDispatcher

        return KernelDispatcher(self._caller)

    @functools.cached_property
    def llvm(self) -> str:
        return self._listing(";", lambda code: code.llvm)

    @functools.cached_property
    def asm(self) -> str:
        return self._listing("#", lambda code: code.asm)

    @property
    def parts(self) -> dict[str, ObjectCode]:
        """All its machine code, by name."""
        return {"": self.code}

    @property
    def digest(self) -> str:
        """Equal for kernels with the same code and constants. Weights are not among those."""
        parts = (code.model_dump_json(exclude={"llvm_source"}) for code in self.parts.values())
        return hashlib.sha256("".join(parts).encode()).hexdigest()

    def timer(self, *values: Any) -> Callable[[int], float]:
        return self.loaded.timer(*values)

    def take_output(self) -> str:
        return self.loaded.take_output()

    @contextlib.contextmanager
    def on_trial(self) -> Iterator[None]:
        """For verification, whose few calls are not worth having numba compile for them."""
        usual, self._call = self._call, self.loaded
        try:
            with self.loaded.on_trial():
                yield
        finally:
            self._call = usual

    @property
    def reads_the_clock(self) -> bool:
        return "clock_gettime" in self.code.imports

    def _listing(self, comment: str, text_of: Callable[[ObjectCode], str]) -> str:
        titled = (
            f"{comment} {name}\n" * bool(name) + text_of(it) for name, it in self.parts.items()
        )
        return "\n".join(titled)


def _with_halves(signature: Signature, call: Callable[..., Any], *values: Any) -> Any:
    return arguments.restored(signature, call(*arguments.carried(signature, values)))
