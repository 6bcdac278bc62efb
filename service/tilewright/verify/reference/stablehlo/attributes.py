"""The bindings do not open StableHLO's attributes, so their text is read."""

import re

from tilewright.verify.reference.interpreter import Instruction
from tilewright.verify.reference.reading import integers


def listed(op: Instruction, name: str, default: list[int]) -> list[int]:
    return integers(op.op, name) if name in op.op.attributes else default


def field(op: Instruction, attribute: str, name: str) -> list[int]:
    """Empty if it is left out."""
    found = re.search(rf"\b{name} = (\[[^\]]*\]|\d+)", str(op.op.attributes[attribute]))
    return list(map(int, re.findall(r"\d+", found[1]))) if found else []


def word(op: Instruction, name: str) -> str:
    """The case of an enumeration."""
    return re.findall(r"\w+", str(op.op.attributes[name]))[-1] if name in op.op.attributes else ""
