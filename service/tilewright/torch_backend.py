"""`torch.compile(module, backend="tilewright")`, for inference."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

import tilewright
from tilewright.errors import InputError, suggestion
from tilewright.runtime.exchange import as_array

OPTIONS = ("freeze", "strategy", "threads", "verify")


def backend(
    graph: torch.fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Each set of shapes gets code of its own, at its first call. All modes are the same."""
    options = dict(options or {})
    for key in sorted(options.keys() - OPTIONS):
        raise InputError.at("request", f"there is no option `{key}`\n{suggestion(key, OPTIONS)}")
    freezes = options.pop("freeze", False)
    frozen = [n for n, it in enumerate(examples) if freezes and isinstance(it, torch.nn.Parameter)]
    compiled: dict[object, _Specialized] = {}

    def run(*values: Any) -> Any:
        key = tuple((it.shape, it.dtype) if torch.is_tensor(it) else it for it in values)
        state = [(values[n].data_ptr(), values[n]._version) for n in frozen]
        if key not in compiled or compiled[key].state != state:
            compiled[key] = _Specialized(graph, values, frozen, options)
            compiled[key].state = state
        if torch.is_grad_enabled() and any(getattr(it, "requires_grad", False) for it in values):
            return _WithoutGradient.apply(compiled[key], *values)
        return compiled[key](*values)

    return run


class _Specialized:
    """The graph for these shapes and numbers. Frozen tensors are its weights."""

    def __init__(
        self,
        graph: torch.fx.GraphModule,
        values: Sequence[Any],
        frozen: Sequence[int],
        options: Mapping[str, Any],
    ) -> None:
        self.state: object = None
        # While they live, no other tensor has their addresses.
        self._frozen = [values[n] for n in frozen]
        self._positions = [
            n for n, it in enumerate(values) if torch.is_tensor(it) and n not in frozen
        ]
        tensors = tuple(values[n].detach().contiguous().clone() for n in self._positions)
        # For each result: None for a tensor, and else the value, in a tuple.
        self._results: list[tuple[Any] | None] = []

        def on_tensors(*given: torch.Tensor) -> list[torch.Tensor]:
            own = dict(zip(self._positions, given, strict=True))
            results = graph(*(own.get(n, value) for n, value in enumerate(values)))
            self._results = [None if torch.is_tensor(it) else (it,) for it in results]
            return [result for result in results if torch.is_tensor(result)]

        with torch.no_grad():
            program = torch.export.export(_Module(on_tensors), tensors, strict=False)
        # Real weights and inputs tell more than random ones, on which a deep model is chaotic.
        inputs = {n: {"array": as_array(n, tensor)} for n, tensor in enumerate(tensors)}
        settings = {"threads": torch.get_num_threads(), **options}
        has_work = any(it is None for it in self._results)
        self._kernel = tilewright.compile(program, inputs=inputs, **settings) if has_work else None

    def __call__(self, *values: Any) -> tuple[Any, ...]:
        tensors = [values[n].resolve_conj().resolve_neg().contiguous() for n in self._positions]
        returned = self._kernel(*tensors) if self._kernel else ()
        computed = iter(returned if isinstance(returned, tuple) else [returned])
        return tuple(
            torch.as_tensor(next(computed)) if it is None else it[0] for it in self._results
        )


class _Module(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self._function = function

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self._function(*inputs)


class _WithoutGradient(torch.autograd.Function):  # type: ignore[misc]
    """Else a backward pass would take the results for constants, and give wrong gradients."""

    @staticmethod
    def forward(_: Any, function: _Specialized, *values: Any) -> tuple[Any, ...]:
        return function(*values)

    @staticmethod
    def backward(*_: Any) -> None:
        raise RuntimeError("the tilewright backend is for inference, and computes no gradients")
