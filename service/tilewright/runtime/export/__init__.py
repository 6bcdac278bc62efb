"""A kernel as an object file and a C header, which need no Python."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tilewright.backends.cpu import ObjectCode, blas
from tilewright.backends.cpu.entry import POOL
from tilewright.backends.cpu.threads import PARALLEL
from tilewright.backends.llvm import codegen, elf
from tilewright.errors import InputError
from tilewright.ir.constants import Weights
from tilewright.runtime import native
from tilewright.runtime.export.functions import end_threads_on_unloading, public_functions
from tilewright.runtime.export.header import header_text
from tilewright.runtime.export.interface import Interface, describe
from tilewright.runtime.export.loaded import LoadedObject
from tilewright.runtime.export.names import check_name
from tilewright.runtime.export.statuses import Statuses
from tilewright.runtime.export.variants import newest_first, variants_of
from tilewright.runtime.export.weights_file import WeightsFile
from tilewright.targets import Target

__all__ = ["Exported", "Interface", "describe", "newest_first", "package"]

POOL_BYTES = 8 * (4 + 256)  # %Pool in native/memory.ll


@dataclass(frozen=True)
class Exported:
    # By the endings of their names.
    files: dict[str, bytes]
    # What to link with, as `-l` takes them.
    libraries: list[str]
    # The same bytes, ready to be called on a CPU that can run them.
    loaded: LoadedObject


def package(
    builds: Sequence[tuple[ObjectCode, Weights]], interface: Interface, *, weights_apart: bool
) -> Exported:
    """Joins the code for each target, newest first, with its data and the functions around it."""
    codes, variants = [code for code, _ in builds], variants_of(builds)
    for printout in codes[0].printouts:
        message = "an exported kernel cannot print\nremove the print, or choose an `entry`"
        raise InputError.at("ir", message, printout.line, printout.column)
    imports = {name for code in codes for name in code.imports}
    check_name(interface.name, imports)
    statuses, oldest = Statuses(interface.name, codes), _oldest(codes[0].target)
    apart = WeightsFile(variants) if weights_apart else None
    module, public = public_functions(interface, variants, statuses, apart)
    if PARALLEL in imports:
        end_threads_on_unloading(module)

    data = {name: it for each in variants for name, it in (each.weights | each.other_data).items()}
    data |= (
        {name: np.zeros(it.size, np.uint8) for name, it in apart.arrays.items()} if apart else {}
    )
    data[POOL] = np.zeros(POOL_BYTES, np.uint8)
    objects = [
        *(variant.object_file for variant in variants),
        codegen.object_file(codegen.text_of(module, oldest), oldest),
        *(native.object_file(it, oldest) for it in native.parts_for([*imports, native.GIVE_BACK])),
    ]
    libraries = _libraries(imports)
    header = header_text(interface, [code.target for code in codes], libraries, public)
    files = {".o": elf.link(objects, data, public), ".h": header.encode()}
    files |= {".weights": apart.content()} if apart else {}
    return Exported(files, libraries, LoadedObject(files, interface, public, statuses, codes))


def _libraries(imports: set[str]) -> list[str]:
    uses_blas = not imports.isdisjoint(blas.ROUTINES.values())
    return ["m", *["pthread"] * (PARALLEL in imports), *["blas"] * uses_blas]


def _oldest(target: Target) -> Target:
    """For the code that checks the CPU, which must run on all of them."""
    return dataclasses.replace(target, features=target.features[:1])
