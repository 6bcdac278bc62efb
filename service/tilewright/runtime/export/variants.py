"""The program's code for each target, and the data that they share."""

import hashlib
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tilewright.backends.cpu import ObjectCode
from tilewright.backends.cpu.entry import ENTRY
from tilewright.backends.llvm import elf
from tilewright.errors import InputError
from tilewright.ir.constants import Weights
from tilewright.runtime.export.guard import required_features
from tilewright.runtime.memory import initial_bytes
from tilewright.targets import Target

Data = dict[str, NDArray[np.uint8]]


@dataclass(frozen=True)
class Variant:
    """Its symbols are named so that it can share an object file with the others."""

    target: Target
    entry: str
    object_file: bytes
    # By symbol. A weight's is a digest of its bytes, so variants that agree have one copy.
    weights: Data
    other_data: Data
    # Its own statuses follow those of the variants before it.
    earlier_faults: int


def variants_of(builds: Sequence[tuple[ObjectCode, Weights]]) -> list[Variant]:
    starts = itertools.accumulate((len(code.faults) for code, _ in builds), initial=0)
    return [_variant(number, *build, next(starts)) for number, build in enumerate(builds)]


def _variant(number: int, code: ObjectCode, given: Weights, earlier_faults: int) -> Variant:
    names = {ENTRY: f"{ENTRY}{number}"}
    weights: Data = {}
    others: Data = {}
    for symbol, datum in code.data.items():
        content = initial_bytes(datum, given)
        if datum.weight is None or datum.is_variable:
            names[symbol] = f"tilewright_variant{number}_{symbol}"
            others[names[symbol]] = content
        else:
            names[symbol] = f"tilewright_weight_{hashlib.sha256(content.data).hexdigest()}"
            weights[names[symbol]] = content
    renamed = elf.link([code.object_file], {}, [names[ENTRY]], renamed=names)
    return Variant(code.target, names[ENTRY], renamed, weights, others, earlier_faults)


def newest_first(targets: Sequence[Target]) -> list[Target]:
    """The order in which a CPU is asked whether it can run them."""
    if len(targets) > 1 and (odd := next((it for it in targets if not it.is_x86), None)):
        message = f"only x86 targets can share a library, and `{odd.name}` is not one"
        raise InputError.at("request", f"{message}\nexport it by itself")
    for one, other in itertools.combinations(targets, 2):
        if required_features(one) == required_features(other):
            message = f"`{one.cpu}` and `{other.cpu}` have the same instructions"
            raise InputError.at("request", f"{message}, so one would never run\nleave one out")
    return sorted(targets, key=lambda target: -len(required_features(target)))
