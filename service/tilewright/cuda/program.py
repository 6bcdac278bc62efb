"""A plan on a machine, called as a function."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tilewright.cuda import arguments
from tilewright.cuda.dlpack import Borrowed, DeviceArray
from tilewright.cuda.machine import Machine, Memory
from tilewright.cuda.plan import STATUS_WORDS, Array, Launch, Plan, Space

Addresses = Mapping[Space, Sequence[int]]


class Program:
    """Takes NumPy arrays, or arrays on the GPU by DLPack. With any of those, results stay there."""

    def __init__(self, plan: Plan, weights: Mapping[str, np.ndarray], machine: Machine) -> None:
        self.plan, self._machine = plan, machine
        self._lock = threading.Lock()
        self._launches = [*plan.init, *plan.run]
        self._starters = [machine.launcher(it, plan.modules[it.module]) for it in self._launches]
        self._runs = range(len(plan.init), len(self._launches))
        self._status = machine.allocate(8 * STATUS_WORDS)
        self._arena = machine.allocate(plan.arena_bytes)
        machine.upload(self._status.address, np.zeros(STATUS_WORDS, np.int64))
        # For values that come from the host, or go there.
        self._staging: dict[tuple[Space, int], Memory] = {}

        kept = [machine.allocate(it.byte_count) for it in plan.kept]
        for described, memory in zip(plan.kept, kept, strict=True):
            if described.weight is not None:
                machine.upload(memory.address, np.ascontiguousarray(weights[described.weight]))
        self._kept_addresses = [memory.address for memory in kept]
        self._start(range(len(plan.init)), {})
        self._wait()
        used = {it.number for launch in plan.run for it in launch.operands if it.space == "kept"}
        self._kept = [kept[number] for number in used]

    def __call__(self, *values: Any) -> Any:
        """Returns None, the one result, or a tuple. Memrefs change in place."""
        plan, given = self.plan, arguments.checked(self.plan.arguments, values)
        stays = any(isinstance(it, Borrowed) for it in given)
        with self._lock:
            addresses = self._place(given)
            results = [
                self._machine.allocate(it.byte_count) if stays else self._staged("result", n, it)
                for n, it in enumerate(plan.results)
            ]
            self._start(
                self._runs, {"argument": addresses, "result": [it.address for it in results]}
            )
            self._wait()
            for type_, value, address in zip(plan.arguments, given, addresses, strict=True):
                if type_.is_written and isinstance(value, np.ndarray):
                    value[...] = self._fetch(address, type_)
            returned = [self._result(*it, stays) for it in zip(results, plan.results, strict=True)]
        return returned[0] if len(returned) == 1 else tuple(returned) or None

    def timer(self, *values: Any, module: str | None = None) -> Callable[[int], float]:
        """`timer(calls)` returns the seconds of so many runs, by CUDA events, without any copy.

        With `module`, only the launches of that kernel are timed, on what a whole run has left.
        """
        given = arguments.checked(self.plan.arguments, values)
        results = [self._staged("result", n, it) for n, it in enumerate(self.plan.results)]
        addresses: Addresses = {
            "argument": self._place(given),
            "result": [memory.address for memory in results],
        }
        self._start(self._runs, addresses)
        self._wait()
        chosen = [n for n in self._runs if module in (None, self._launches[n].module)]

        def work(_kept_alive: object = given) -> None:
            self._start(chosen, addresses)

        unchecked = self._machine.timer(work)

        def timer(calls: int) -> float:
            seconds = unchecked(calls)
            self._wait()
            return seconds

        return timer

    def _place(self, given: list[arguments.Given]) -> list[int]:
        addresses = []
        for number, (type_, value) in enumerate(zip(self.plan.arguments, given, strict=True)):
            if isinstance(value, Borrowed):
                addresses.append(value.address)
            else:
                addresses.append(self._staged("argument", number, type_).address)
                self._machine.upload(addresses[-1], _laid_out(value, type_))
        return addresses

    def _staged(self, space: Space, number: int, type_: Array) -> Memory:
        if (space, number) not in self._staging:
            self._staging[space, number] = self._machine.allocate(type_.byte_count)
        return self._staging[space, number]

    def _start(self, numbers: Sequence[int], addresses: Addresses) -> None:
        for number in numbers:
            operands = self._operands(self._launches[number], addresses)
            self._starters[number](np.array([self._status.address, number + 1, *operands]))

    def _operands(self, launch: Launch, addresses: Addresses) -> list[int]:
        listed: Addresses = {"kept": self._kept_addresses, **addresses}
        return [
            self._arena.address + it.number if it.space == "arena" else listed[it.space][it.number]
            for it in launch.operands
        ]

    def _wait(self) -> None:
        """Raises the first fault since the last time."""
        status = np.zeros(STATUS_WORDS, np.int64)
        self._machine.download(self._status.address, status)
        launch, fault, *details = status.tolist()
        if launch:
            self._machine.upload(self._status.address, np.zeros_like(status))
            raise self._launches[launch - 1].faults[fault - 1].error(details)

    def _result(self, memory: Memory, type_: Array, stays: bool) -> Any:
        if type_.shape is None:
            return self._fetch(memory.address, type_).item()
        if stays:
            return DeviceArray(self._machine, memory, type_)
        return self._fetch(memory.address, type_)

    def _fetch(self, address: int, type_: Array) -> np.ndarray:
        memory, array = type_.blank()
        self._machine.download(address, memory)
        return array


def _laid_out(value: np.ndarray, type_: Array) -> np.ndarray:
    if type_.strides is None:
        return np.ascontiguousarray(value)
    memory, array = type_.blank()
    array[...] = value
    return memory
