"""`torch.compile(module, backend="tilewright")`, for inference."""

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

import tilewright
from tilewright.errors import InputError, suggestion
from tilewright.runtime.exchange import as_array

OPTIONS = ("freeze", "strategy", "threads", "verify")
NUMBER_TYPES = {torch.SymBool: torch.bool, torch.SymInt: torch.int64, torch.SymFloat: torch.float64}


def backend(
    graph: torch.fx.GraphModule,
    examples: Sequence[Any],
    *,
    options: Mapping[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Each set of shapes and numbers gets code of its own, at its first call. Modes are alike."""
    options = dict(options or {})
    for key in sorted(options.keys() - OPTIONS):
        raise InputError.at("request", f"there is no option `{key}`\n{suggestion(key, OPTIONS)}")
    freezes = options.pop("freeze", False)
    graph, wrapped = _taking_numbers(graph)
    parameters = {n for n, it in enumerate(examples) if isinstance(it, torch.nn.Parameter)}
    frozen = sorted(parameters - wrapped) if freezes else []
    reads_strides = any("as_strided" in str(node.target) for node in graph.graph.nodes)
    compiled: dict[object, _Specialized] = {}

    def run(*given: Any) -> Any:
        values = [it.item() if n in wrapped else it for n, it in enumerate(given)]
        if reads_strides:
            _check_layouts(values)
        # As text, -0.0 differs from 0.0, and NaN equals itself.
        key = tuple((it.shape, it.dtype) if torch.is_tensor(it) else repr(it) for it in values)
        state = [(values[n].data_ptr(), values[n]._version) for n in frozen]
        if key not in compiled or compiled[key].state != state:
            compiled[key] = _Specialized(graph, values, frozen, options)
            compiled[key].state = state
        if torch.is_grad_enabled() and any(getattr(it, "requires_grad", False) for it in values):
            return _WithoutGradient.apply(compiled[key], *values)
        return compiled[key](*values)

    return run


def _check_layouts(values: Sequence[Any]) -> None:
    """A kernel gets contiguous tensors, in which the same strides would reach other elements."""
    if any(it.storage_offset() or not it.is_contiguous() for it in filter(torch.is_tensor, values)):
        cause = "the model calls `as_strided`, and an input is not contiguous or is part of another"
        raise InputError.at("request", f"{cause}\npass `x.contiguous().clone()`")


def _taking_numbers(graph: torch.fx.GraphModule) -> tuple[torch.fx.GraphModule, set[int]]:
    """Dynamo passes a float that has changed once in a tensor, whose value export cannot see.

    The new graph takes the number itself. Also returns the positions of such inputs.
    """
    plain = torch.fx.GraphModule(graph, copy.deepcopy(graph.graph))
    wrapped = set()
    for position, node in enumerate(plain.graph.find_nodes(op="placeholder")):
        readers = list(node.users)
        if readers and all((it.op, it.target) == ("call_method", "item") for it in readers):
            wrapped.add(position)
            for reader in readers:
                reader.replace_all_uses_with(node)
                plain.graph.erase_node(reader)
    plain.recompile()
    return plain, wrapped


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
        # The results that shapes and numbers decide, by position. The kernel computes the others.
        self._known: dict[int, Any] = {}
        self._are_numbers: list[bool] = []

        def on_tensors(*given: torch.Tensor) -> list[torch.Tensor]:
            own = dict(zip(self._positions, given, strict=True))
            results = graph(*(own.get(n, value) for n, value in enumerate(values)))
            self._are_numbers = [type(it) in NUMBER_TYPES for it in results]
            results = list(map(_in_tensor, results))
            self._known = {n: it for n, it in enumerate(results) if not torch.is_tensor(it)}
            return [result for result in results if torch.is_tensor(result)]

        with torch.no_grad():
            program = torch.export.export(_Module(on_tensors), tensors, strict=False)
        # Real weights and inputs tell more than random ones, on which a deep model is chaotic.
        inputs = {n: {"array": as_array(n, tensor)} for n, tensor in enumerate(tensors)}
        settings = {"threads": torch.get_num_threads(), **options}
        has_work = len(self._known) < len(self._are_numbers)
        self._kernel = tilewright.compile(program, inputs=inputs, **settings) if has_work else None

    def __call__(self, *values: Any) -> tuple[Any, ...]:
        tensors = [values[n].resolve_conj().resolve_neg().contiguous() for n in self._positions]
        returned = self._kernel(*tensors) if self._kernel else ()
        computed = iter(returned if isinstance(returned, tuple) else [returned])
        results = (
            self._known[n] if n in self._known else torch.as_tensor(next(computed))
            for n in range(len(self._are_numbers))
        )
        pairs = zip(results, self._are_numbers, strict=True)
        return tuple(result.item() if is_number else result for result, is_number in pairs)


def _in_tensor(result: Any) -> Any:
    """A number that depends on data, as from `item()`, has no value during the export."""
    dtype = NUMBER_TYPES.get(type(result))
    return result if dtype is None else torch.scalar_tensor(result, dtype=dtype)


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
