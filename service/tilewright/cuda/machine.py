"""What runs a plan: a GPU, or its emulation."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from tilewright.cuda.plan import Launch


class Memory:
    """A machine frees it when this is dropped."""

    def __init__(self, address: int) -> None:
        self.address = address


class Machine(Protocol):
    """Arrays are contiguous. Work happens in the order of the calls."""

    def allocate(self, byte_count: int) -> Memory: ...

    def upload(self, address: int, array: np.ndarray) -> None: ...

    def download(self, address: int, array: np.ndarray) -> None:
        """Waits for all earlier work."""

    def launcher(self, launch: Launch, ptx: str) -> Callable[[np.ndarray], None]:
        """It takes the function's parameters as 64-bit words."""

    def timer(self, work: Callable[[], None]) -> Callable[[int], float]:
        """`timer(calls)` returns the seconds that so many runs of these launches take."""
