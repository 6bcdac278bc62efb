"""Finds the op behind a fault for which MLIR gives no place, by reading beginnings of the text."""

import bisect
import re
from collections.abc import Callable

from tilewright.frontends.text.known_ops import known_ops
from tilewright.frontends.text.literals import STRING
from tilewright.frontends.text.source import Source

RESULTS = r"(?<![\w%])(?:%[\w.$:-]+\s*,\s*){0,64}%[\w.$:-]+\s*=\s*"
# The name before a `}` is the short form of a body, as in `linalg.map { arith.addf }`.
OP_OR_STRING = re.compile(
    rf'(?:{RESULTS})?(?<![\w.#!@%$])("?([a-z_]++\.[\w.]++)"?+)(?!\s*}})|{STRING}'
)
BRACKET_OR_STRING = re.compile(rf"[(){{}}]|{STRING}")
# What is open at the start of an op is a region, or the list of regions of a generic op.
CLOSERS = {"{": "}", "(": ") : () -> ()"}
PRODUCT_WITH_MAPS = re.compile(
    r"(linalg\.(?:\w*matmul|contract))\s+indexing_maps\s*=\s*\[([^\[\]]*+)\]"
)
MAP = re.compile(r"affine_map|#")
OPERANDS_OF_A_PRODUCT = 3

DIMENSIONS = "`{}` is a list of numbers, as in `[1, 0]`"
SHAPED = "its operands are memrefs or tensors"
SAME_TYPE = f"{SHAPED} of one element type, which the function must take"
MAPS = "`indexing_maps` has one `affine_map` for each operand"
TRANSFER = "each result of `permutation_map` is one dimension or 0, and the mask must fit it"
# What MLIR takes on trust.
RULES = {
    "linalg.transpose": DIMENSIONS.format("permutation"),
    "linalg.broadcast": DIMENSIONS.format("dimensions"),
    "linalg.reduce": f"{SHAPED}, and {DIMENSIONS.format('dimensions')}",
    "linalg.map": SHAPED,
    "linalg.elementwise": SAME_TYPE,
    "linalg.powf": SAME_TYPE,
    "linalg.select": "`select` takes i1, then operands of one element type",
    "linalg.generic": f'`iterator_types` lists "parallel" or "reduction", and {MAPS}',
    **dict.fromkeys(("linalg.matmul", "linalg.batch_matmul", "linalg.contract"), MAPS),
    "tensor.concat": "`dim` counts from 0, and is not negative",
    "vector.transfer_read": TRANSFER,
    "vector.transfer_write": TRANSFER,
}


def check_map_counts(source: Source) -> None:
    """MLIR reads stray memory for a map that is missing, which may take minutes to crash."""
    for found in PRODUCT_WITH_MAPS.finditer(source.text):
        if len(MAP.findall(found[2])) < OPERANDS_OF_A_PRODUCT:
            raise source.error(found.start(), f"this `{found[1]}` has too few maps\n{MAPS}")


def find_culprit(text: str, is_faulty: Callable[[str], bool]) -> tuple[str, int] | None:
    """The name and the offset of the first op that makes the text faulty."""
    names = known_ops()
    ops = [found for found in OP_OR_STRING.finditer(text) if found[2] in names]
    innocent = bisect.bisect(ops, False, key=lambda op: is_faulty(_closed(text[: op.start()])))
    return (ops[innocent - 1][2], ops[innocent - 1].start(1)) if innocent else None


def hint_for(name: str) -> str:
    return RULES.get(name, "compare its attributes and types with the op's form in MLIR 22")


def _closed(beginning: str) -> str:
    closers = []
    for found in BRACKET_OR_STRING.finditer(beginning):
        if found[0] in CLOSERS:
            closers.append(CLOSERS[found[0]])
        elif found[0] in (")", "}") and closers:
            closers.pop()
    return beginning + "".join(reversed(closers))
