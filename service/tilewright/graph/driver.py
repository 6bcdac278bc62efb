"""Writes the function that runs a program's kernels, and the one that prepares its weights."""

import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap

from iree.compiler import ir

from tilewright.graph.convention import Convention, Function, Parameter
from tilewright.graph.memory import plan_arena
from tilewright.graph.plan import Call, KernelSource, Plan, Tensor
from tilewright.ir.edit import symbol_name
from tilewright.ir.entry import CALL_NUMBER, LINKED, function_type
from tilewright.ir.storage import dense_type


@dataclass(frozen=True)
class Invocation:
    """A call of one of a kernel's two functions."""

    call: Call
    function: Function
    tensors: list[Tensor]


class Driver:
    def __init__(self, plan: Plan, conventions: Mapping[KernelSource, Convention]) -> None:
        self.plan = plan
        self.entry = symbol_name(plan.function)
        # What runs once, and what runs every time.
        self.init: list[Invocation] = []
        self.run: list[Invocation] = []
        self._prepared: dict[object, list[Tensor]] = {}
        with plan.module.context, ir.Location.unknown():
            for call in plan.calls:
                self._add(call, conventions[call.kernel])
        used = (tensor for invocation in self.run for tensor in invocation.tensors)
        self.run_functions = {each.function.name: each.function for each in self.run}
        # The weights, as they come or prepared, that a run reads.
        self.kept = list(dict.fromkeys(tensor for tensor in used if tensor.is_fixed))

    def _add(self, call: Call, convention: Convention) -> None:
        # Calls that share their weights share what is prepared from them.
        key = (call.kernel, *(tensor for tensor in call.inputs if tensor.is_fixed))
        is_new = key not in self._prepared
        if is_new:
            parameters = convention.prepare.parameters if convention.prepare else []
            self._prepared[key] = [_buffer(it) for it in parameters if it.kind == "prepared"]
        by_kind = {"input": call.inputs, "output": call.outputs, "prepared": self._prepared[key]}

        def invocation(function: Function) -> Invocation:
            tensors = [by_kind[it.kind][it.number] for it in function.parameters]
            return Invocation(call, function, tensors)

        if convention.prepare and is_new:
            self.init.append(invocation(convention.prepare))
        (self.init if call.is_fixed else self.run).append(invocation(convention.run))

    def whole_text(self, kernels: Sequence[str]) -> str:
        """A module that stands by itself. Its first run prepares the weights."""
        with self.plan.module.context, ir.Location.unknown():
            inputs = (tensor for each in self.init for tensor in each.tensors)
            named = dict.fromkeys([*(it for it in inputs if it.kind == "constant"), *self.kept])
            names = {tensor: self._symbol(f"weight{n}") for n, tensor in enumerate(named)}
            lines = [
                _global(name, tensor, _written_value(tensor)) for tensor, name in names.items()
            ]
            lines += [*kernels, *self._init(names)] if self.init else kernels
            return _module([*lines, *self._entry(names, first_prepares=bool(self.init))])

    def run_text(self, kernels: Sequence[str] | None = None) -> str:
        """Without what runs once: `kept[N]` is the weight `keptN`. Kernels may be left to link."""
        with self.plan.module.context, ir.Location.unknown():
            names = {tensor: self._symbol(f"weight{n}") for n, tensor in enumerate(self.kept)}
            lines = [
                _global(name, tensor, f"dense_resource<kept{n}>")
                for n, (tensor, name) in enumerate(names.items())
            ]
            declared = starmap(_declaration, enumerate(self.run_functions.values()))
            lines += declared if kernels is None else kernels
            return _module([*lines, *self._entry(names, numbers_calls=kernels is None)])

    def _init(self, names: Mapping[Tensor, str]) -> Iterator[str]:
        writer = _Body(names)
        last_use = {tensor: each for each in self.init for tensor in each.tensors}
        for each in self.init:
            passing = [tensor for tensor in dict.fromkeys(each.tensors) if tensor not in names]
            for tensor in (it for it in passing if it not in writer.buffers):
                writer.allocate(tensor, dense_type(tensor.type))
            writer.call(each)
            for tensor in (it for it in passing if last_use[it] is each):
                writer.release(*writer.buffers[tensor])
        yield f'memref.global "private" {self._symbol("is_ready")} : memref<i1> = dense<false>'
        yield f"func.func private {self._symbol('init')}() {{"
        yield from (f"  {line}" for line in [*writer.lines, "return"])
        yield "}"

    def _entry(
        self,
        names: Mapping[Tensor, str],
        *,
        first_prepares: bool = False,
        numbers_calls: bool = False,
    ) -> Iterator[str]:
        plan, writer = self.plan, _Body(names)
        if first_prepares:
            writer.lines += _FIRST_RUN.format(self._symbol("is_ready"), self._symbol("init")).split(
                "\n"
            )
        for number, tensor in enumerate(plan.arguments):
            writer.take(tensor, f"%arg{number}")
        type_ = function_type(plan.function)
        for tensor, result in zip(plan.results, type_.results, strict=True):
            writer.allocate(tensor, dense_type(result))
        calls = [each.call for each in self.run]
        writer.offsets, size = plan_arena(calls, set(plan.results))
        if size:
            writer.arena = f"memref<{size}xi8>"
            writer.lines.append(f"%arena = memref.alloc() {{alignment = 64}} : {writer.arena}")
        for number, each in enumerate(self.run):
            writer.call(each, f" {{{CALL_NUMBER} = {number}}}" * numbers_calls)
        if size:
            writer.release("%arena", writer.arena)
        returned = ", ".join(map(writer.give, plan.results, type_.results))
        arguments = ", ".join(f"%arg{number}: {it}" for number, it in enumerate(type_.inputs))
        results = ", ".join(map(str, type_.results))
        yield f"func.func {_reference(self.entry)}({arguments}) -> ({results}) {{"
        yield from (f"  {line}" for line in [*writer.lines, f"return {returned} : {results}"])
        yield "}"

    def _symbol(self, suffix: str) -> str:
        return _reference(f"{self.entry}.{suffix}")


_FIRST_RUN = """\
%flag = memref.get_global {0} : memref<i1>
%is_ready = memref.load %flag[] : memref<i1>
%true = arith.constant true
%is_first = arith.xori %is_ready, %true : i1
scf.if %is_first {{
  func.call {1}() : () -> ()
  memref.store %true, %flag[] : memref<i1>
}}"""


class _Body:
    """The lines of one function."""

    def __init__(self, globals_: Mapping[Tensor, str]) -> None:
        self.lines: list[str] = []
        # The value that holds each tensor, and its type.
        self.buffers: dict[Tensor, tuple[str, str]] = {}
        self.offsets: dict[Tensor, int] = {}
        self.arena = ""
        self._globals = globals_
        self._known: dict[str, str] = {}

    def take(self, tensor: Tensor, argument: str) -> None:
        self.buffers[tensor] = argument, str(tensor.type)
        if isinstance(tensor.type, ir.ShapedType):
            type_ = str(dense_type(tensor.type))
            conversion = f"bufferization.to_buffer {argument} read_only : {tensor.type} to {type_}"
            self.buffers[tensor] = self._value(conversion), type_

    def give(self, tensor: Tensor, type_: ir.Type) -> str:
        buffer, own = self.buffers[tensor]
        return self._value(f"bufferization.to_tensor {buffer} restrict writable : {own} to {type_}")

    def allocate(self, tensor: Tensor, type_: ir.Type) -> None:
        name = f"%buffer{len(self.buffers)}"
        self.lines.append(f"{name} = memref.alloc() {{alignment = 64}} : {type_}")
        self.buffers[tensor] = name, str(type_)

    def release(self, buffer: str, type_: str) -> None:
        self.lines.append(f"memref.dealloc {buffer} : {type_}")

    def call(self, invocation: Invocation, attributes: str = "") -> None:
        function = invocation.function
        pairs = zip(invocation.tensors, function.parameters, strict=True)
        operands = ", ".join(self._as(tensor, parameter) for tensor, parameter in pairs)
        self.lines.append(
            f"func.call @{function.name}({operands}){attributes} : {_type(function)} -> ()"
        )

    def _as(self, tensor: Tensor, parameter: Parameter) -> str:
        """The tensor's memory, in the shape that the kernel takes."""
        if tensor in self.offsets:
            shift = self._value(f"arith.constant {self.offsets[tensor]} : index")
            return self._value(f"memref.view %arena[{shift}][] : {self.arena} to {parameter.type}")
        if tensor in self._globals:
            own = str(dense_type(tensor.type))
            buffer = self._value(f"memref.get_global {self._globals[tensor]} : {own}")
        else:
            buffer, own = self.buffers[tensor]
        if own == parameter.type:
            return buffer
        shape = parameter.shape or []
        strides = [math.prod(shape[n + 1 :]) for n in range(len(shape))]
        layout = f"offset: [0], sizes: {shape}, strides: {strides}"
        return self._value(
            f"memref.reinterpret_cast {buffer} to {layout} : {own} to {parameter.type}"
        )

    def _value(self, op: str) -> str:
        if op not in self._known:
            self._known[op] = f"%{len(self._known)}"
            self.lines.append(f"{self._known[op]} = {op}")
        return self._known[op]


def _buffer(parameter: Parameter) -> Tensor:
    return Tensor("computed", ir.Type.parse(parameter.type), is_fixed=True)


def _written_value(tensor: Tensor) -> str | None:
    return None if tensor.constant is None else str(tensor.constant).rpartition(" : ")[0]


def _global(name: str, tensor: Tensor, value: str | None) -> str:
    kind, value = ("constant ", value) if value else ("", "uninitialized")
    return f'memref.global "private" {kind}{name} : {dense_type(tensor.type)} = {value}'


def _declaration(number: int, function: Function) -> str:
    return f"func.func private @{function.name}{_type(function)} attributes {{{LINKED} = {number}}}"


def _type(function: Function) -> str:
    return f"({', '.join(parameter.type for parameter in function.parameters)})"


def _reference(name: str) -> str:
    return str(ir.FlatSymbolRefAttr.get(name))


def _module(parts: Sequence[str]) -> str:
    return "module {\n" + textwrap.indent("\n".join(parts), "  ") + "\n}\n"
