"""What an exported function can return: the faults of its code, and then those of its use."""

from collections.abc import Sequence

from tilewright.backends.cpu import ObjectCode
from tilewright.backends.llvm.side_tables import Fault
from tilewright.runtime.export.guard import required_features


class Statuses:
    def __init__(self, name: str, codes: Sequence[ObjectCode]) -> None:
        self.faults = [fault for code in codes for fault in code.faults]
        least = ", ".join(required_features(codes[-1].target))
        self.wrong_cpu = self._add(f"this CPU lacks one of {least}")
        self.no_room = self._add("a result has more elements than its buffer's capacity")
        self.not_loaded = self._add(f"the weights are not loaded: call {name}_load first")
        self.no_file = self._add("the file of weights cannot be opened: errno says why")
        self.other_file = self._add("the file does not hold the weights of this export")
        self.short_file = self._add("the file of weights ends too soon")

    def _add(self, message: str) -> int:
        self.faults.append(Fault("request", message))
        return len(self.faults)
