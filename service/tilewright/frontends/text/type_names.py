"""What to say where MLIR expects a type, and finds something else."""

import difflib
import re

COMMON_TYPES = (
    *("f32", "f64", "f16", "bf16", "i32", "i64", "i16", "i8", "i1", "index"),
    *("memref", "tensor", "vector", "complex"),
)
WORD = re.compile(r"([A-Za-z_]\w{0,99})")
EXAMPLES = "write for example `f32`, `index` or `tensor<4x8xf32>`"


def unknown_type_message(rest_of_line: str) -> str:
    if (word := WORD.match(rest_of_line)) is None:
        return f"a type is missing here\n{EXAMPLES}"
    close = difflib.get_close_matches(word[1].lower(), COMMON_TYPES, n=1)
    return f"unknown type `{word[1]}`\n" + (f"did you mean `{close[0]}`?" if close else EXAMPLES)
