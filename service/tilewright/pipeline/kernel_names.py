"""The names of a kernel's ops. Equal kernels share a task, so it knows ops by their lines."""

import re
from collections.abc import Mapping

from iree.compiler import ir

from tilewright.graph import Call
from tilewright.ir.entry import find_entry
from tilewright.ir.naming import nameable_ops
from tilewright.ir.tags import Origin, position, set_origin
from tilewright.strategy.writing import write_word

STAND_IN = re.compile(r"__line(\d+)((?:\.\w+)*)")
SHOWN_STAND_IN = re.compile(rf" \(%{STAND_IN.pattern}\)")

# The entry of a kernel that was taken out of its model to be tuned. Its steps keep the stand-ins,
# and so fit every model that has that kernel.
TO_TUNE = "__to_tune"

# By an op's line in the kernel's text.
Origins = Mapping[int, Origin]


def origins_of(call: Call) -> dict[int, Origin]:
    pairs = zip(call.kernel.lines, call.origins, strict=True)
    return {line: origin for line, origin in pairs if line and origin}


def name_kernel_ops(module: ir.Module, origins: Origins) -> None:
    """Without `origins`, each op gets a stand-in for its name."""
    for op in nameable_ops(find_entry(module, None)):
        line = position(op)[0] or 0
        set_origin(op, origins.get(line) or Origin(op.name, (f"__line{line}",), None))


def in_strategy(text: str, origins: Origins) -> str:
    """Puts the names in for the stand-ins."""
    return STAND_IN.sub(lambda found: write_word(_name(found, origins)), text)


def in_message(text: str, origins: Origins) -> str:
    def shown(found: re.Match[str]) -> str:
        name = _name(found, origins)
        return "" if name.isdigit() else f" (%{name})"

    return STAND_IN.sub(lambda found: _name(found, origins), SHOWN_STAND_IN.sub(shown, text))


def _name(stand_in: re.Match[str], origins: Origins) -> str:
    origin = origins.get(int(stand_in[1]))
    return origin.names[0] + stand_in[2] if origin else stand_in[0]
