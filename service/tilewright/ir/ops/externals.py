"""The functions that a program may declare and call without defining them."""

from tilewright.ir.ops import amx

MEMREF_PRINTERS = {
    "printMemrefF16": "f16",
    "printMemrefBF16": "bf16",
    "printMemrefF32": "f32",
    "printMemrefF64": "f64",
    "printMemrefI8": "i8",
    "printMemrefI16": "i16",
    "printMemrefI32": "i32",
    "printMemrefI64": "i64",
    "printMemrefInd": "index",
}

_MATRIX = "memref<?x?x{}, strided<[?, ?], offset: ?>>"

# The types with which each may be declared.
EXTERNALS: dict[str, list[str]] = {
    "rtclock": ["() -> f64"],
    "printF32": ["(f32) -> ()"],
    "printF64": ["(f64) -> ()"],
    "printI64": ["(i64) -> ()"],
    "printFlops": ["(f64) -> ()"],
    # What `lower: {to: library_call}` declares.
    **{
        f"tilewright_gemm_{element}": [f"({', '.join([_MATRIX.format(element)] * 3)}) -> ()"]
        for element in ("f32", "f64")
    },
    **{name: [f"({', '.join(it.parameters)}) -> ()"] for name, it in amx.ROUTINES.items()},
    **{name: ["() -> ()"] for name in ("printNewline", "printComma", "printOpen", "printClose")},
    **{
        name: [f"({kind}<*x{element}>) -> ()" for kind in ("memref", "tensor")]
        for name, element in MEMREF_PRINTERS.items()
    },
}
