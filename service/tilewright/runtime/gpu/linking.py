"""Joins the plans of a program's kernels into one, over one arena."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from iree.compiler import ir

from tilewright.backends.cuda import DeviceCode
from tilewright.backends.cuda.compilation import MODULE
from tilewright.backends.cuda.launches import array_of
from tilewright.cuda.plan import Kept, Launch, Operand, Plan
from tilewright.graph import Tensor
from tilewright.graph.driver import Driver, Invocation
from tilewright.graph.memory import plan_arena
from tilewright.ir.constants import Weights, to_numpy
from tilewright.ir.entry import function_type
from tilewright.runtime.memory import initial_bytes
from tilewright.targets import Target


@dataclass(frozen=True)
class Linked:
    target: Target
    plan: Plan
    weights: Mapping[str, np.ndarray]
    # By the names of the plan's modules.
    codes: Mapping[str, DeviceCode]


def alone(code: DeviceCode, weights: Weights) -> Linked:
    arrays = {str(n): initial_bytes(datum, weights) for n, datum in enumerate(code.data)}
    return Linked(code.target, code.plan, arrays, {MODULE: code})


def linked(
    driver: Driver, codes: Mapping[str, DeviceCode], weights: Weights, target: Target
) -> Linked:
    linker = _Linker(driver, codes, weights)
    init, run = (
        [it for each in part for it in linker.launches(each)] for part in (driver.init, driver.run)
    )
    with driver.plan.module.context, ir.Location.unknown():
        type_ = function_type(driver.plan.function)
        arguments, results = (
            [array_of(it) for it in side] for side in (type_.inputs, type_.results)
        )
    modules = {name: code.asm for name, code in codes.items()}
    arena_bytes = linker.scratch + max((it.plan.arena_bytes for it in codes.values()), default=0)
    plan = Plan(target.name, modules, arguments, results, linker.kept, arena_bytes, init, run)
    return Linked(target, plan, linker.arrays, codes)


class _Linker:
    """The arena holds the tensors between kernels, and after them the running kernel's own."""

    def __init__(self, driver: Driver, codes: Mapping[str, DeviceCode], weights: Weights) -> None:
        self._codes, self._weights = codes, weights
        self.kept: list[Kept] = []
        self.arrays: dict[str, np.ndarray] = {}
        plan = driver.plan
        offsets, self.scratch = plan_arena([each.call for each in driver.run], set(plan.results))
        self._places: dict[object, Operand] = {
            **{tensor: Operand("arena", offset) for tensor, offset in offsets.items()},
            **{tensor: Operand("argument", n) for n, tensor in enumerate(plan.arguments)},
            **{tensor: Operand("result", n) for n, tensor in enumerate(plan.results)},
        }

    def launches(self, invocation: Invocation) -> list[Launch]:
        name, place_of = invocation.function.name, invocation.call.position_of
        return [
            dataclasses.replace(
                launch,
                module=name,
                operands=[self._operand(invocation, it) for it in launch.operands],
                faults=[
                    dataclasses.replace(it, line=place_of(it.line)[0], column=place_of(it.line)[1])
                    for it in launch.faults
                ],
            )
            for launch in self._codes[name].plan.run
        ]

    def _operand(self, invocation: Invocation, own: Operand) -> Operand:
        if own.space == "arena":
            return Operand("arena", self.scratch + own.number)
        if own.space == "argument":
            return self._place_of(invocation.tensors[own.number])
        if (key := (invocation.function.name, own.number)) not in self._places:
            datum = self._codes[invocation.function.name].data[own.number]
            self._places[key] = self._keep(datum.byte_size, initial_bytes(datum, self._weights))
        return self._places[key]

    def _place_of(self, tensor: Tensor) -> Operand:
        if tensor not in self._places:
            array = None if tensor.constant is None else to_numpy(tensor.constant, self._weights)
            self._places[tensor] = self._keep(tensor.byte_count, array)
        return self._places[tensor]

    def _keep(self, byte_count: int, array: np.ndarray | None) -> Operand:
        number = len(self.kept)
        self.kept.append(Kept(byte_count, None if array is None else str(number)))
        if array is not None:
            self.arrays[str(number)] = array
        return Operand("kept", number)
