"""The C header of an exported kernel."""

from collections.abc import Collection, Iterator

from tilewright.backends.cpu import ObjectCode, blas
from tilewright.backends.cpu.threads import PARALLEL
from tilewright.runtime.export.interface import Interface, Item, open_numbers

C_TYPES = {
    "i1": "bool",
    "i8": "int8_t",
    "i16": "int16_t",
    "i32": "int32_t",
    "i64": "int64_t",
    "index": "int64_t",
    "f16": "float",
    "bf16": "float",
    "f32": "float",
    "f64": "double",
}
TEMPLATE = """\
/* Made by Tilewright for the CPU {cpu}. Link the object file with: {libraries} */
#ifndef TILEWRIGHT_{name}_H
#define TILEWRIGHT_{name}_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/* Returns 0, or the status of a fault, after which no result is set.
 * It also returns a status on a CPU that lacks one of: {features}.
 * Arrays are row-major unless their type has strides, which count elements.
 * An array that is written must not overlap another.
{types} */
int {name}({parameters});

/* What a status means. */
const char *{name}_error(int status);

/* Frees an array that the kernel returned. */
void {name}_free(void *result);

#ifdef __cplusplus
}}
#endif

#endif
"""


def header_text(interface: Interface, code: ObjectCode, features: Collection[str]) -> str:
    libraries = ["-lm"]
    if PARALLEL in code.imports:
        libraries.append("-pthread")
    if any(routine in code.imports for routine in blas.ROUTINES.values()):
        libraries.append("-lblas")
    items = interface.arguments + interface.results
    # A memory space may be any attribute, even a string that would end the comment.
    types = (f" * {item.name}: {item.type_text.replace('*', '')}\n" for item in items)
    parameters = ",".join(f"\n    {parameter}" for parameter in _parameters(interface))
    return TEMPLATE.format(
        name=interface.name,
        cpu=code.target.cpu,
        features=" ".join(features) or "(none)",
        libraries=" ".join(libraries),
        types="".join(types),
        parameters=parameters or "void",
    )


def _parameters(interface: Interface) -> Iterator[str]:
    for item in interface.arguments:
        is_read_only = item.slot.rank is not None and not item.slot.is_written
        yield f"{'const ' if is_read_only else ''}{_c_type(item)}{item.name}"
        yield from (f"int64_t {name}" for name in open_numbers(item))
    for item in interface.results:
        yield f"{_c_type(item)}*{item.name}"
        yield from (f"int64_t *{name}" for name in open_numbers(item))


def _c_type(item: Item) -> str:
    element = "uint16_t" if item.slot.is_half_array else C_TYPES[item.slot.element]
    return f"{element} " if item.slot.rank is None else f"{element} *"
