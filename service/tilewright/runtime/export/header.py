"""The C header of an exported kernel."""

from collections.abc import Collection, Iterator, Sequence

from tilewright.runtime.export.guard import required_features
from tilewright.runtime.export.interface import Interface, Item, open_numbers
from tilewright.targets import Target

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
/* Made by Tilewright for the CPU {cpus}. Link the object file with: {libraries} */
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
{further}
/* What a status means. */
const char *{name}_error(int status);

/* Frees an array that the kernel returned. */
void {name}_free(void *result);

#ifdef __cplusplus
}}
#endif

#endif
"""
# By their endings, the functions that only some exports have.
FURTHER = {
    "_into": """
/* The same, with the results in the caller's own buffers. A capacity counts elements.
 * If one is too small, it sets only sizes and scalars, and returns a status. */
int {name}_into({parameters});
""",
    "_load": """
/* Reads {name}.weights from this path, and returns 0 or a status. Call it before the kernel. */
int {name}_load(const char *path);
""",
    "_target": """
/* The target whose code runs on this CPU, or NULL if none can. */
const char *{name}_target(void);
""",
}


def header_text(
    interface: Interface,
    targets: Sequence[Target],
    libraries: Sequence[str],
    symbols: Collection[str],
) -> str:
    name, items = interface.name, interface.arguments + interface.results
    # A memory space may be any attribute, even a string that would end the comment.
    types = (f" * {item.name}: {item.type_text.replace('*', '')}\n" for item in items)
    further = "".join(text for ending, text in FURTHER.items() if name + ending in symbols)
    return TEMPLATE.format(
        name=name,
        cpus=" or ".join(target.cpu for target in targets),
        features=" ".join(required_features(targets[-1])) or "(none)",
        libraries=" ".join("-pthread" if it == "pthread" else f"-l{it}" for it in libraries),
        types="".join(types),
        parameters=_listed(_parameters(interface, into=False)),
        further=further.format(name=name, parameters=_listed(_parameters(interface, into=True))),
    )


def _listed(parameters: Iterator[str]) -> str:
    return ",".join(f"\n    {parameter}" for parameter in parameters) or "void"


def _parameters(interface: Interface, *, into: bool) -> Iterator[str]:
    for item in interface.arguments:
        is_read_only = item.slot.rank is not None and not item.slot.is_written
        yield f"{'const ' if is_read_only else ''}{_c_type(item)}{item.name}"
        yield from (f"int64_t {name}" for name in open_numbers(item))
    for item in interface.results:
        is_buffer = into and item.slot.rank is not None
        yield f"{_c_type(item)}{'' if is_buffer else '*'}{item.name}"
        if is_buffer and None in item.sizes:
            yield f"int64_t {item.name}_capacity"
        yield from (f"int64_t *{name}" for name in open_numbers(item))


def _c_type(item: Item) -> str:
    element = "uint16_t" if item.slot.is_half_array else C_TYPES[item.slot.element]
    return f"{element} " if item.slot.rank is None else f"{element} *"
