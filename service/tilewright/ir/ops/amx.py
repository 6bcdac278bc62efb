"""The functions that `lower: {to: amx}` calls: c += a @ b, with b in panels."""

from dataclasses import dataclass

# A tile register has this many rows of this many bytes. A row of sums is 16 numbers too.
SIDE, ROW_BYTES = 16, 64


@dataclass(frozen=True)
class Routine:
    instruction: str
    factor: str
    sum: str
    # How many terms lie side by side in b, since one instruction adds them to one sum.
    group: int
    # For each factor of bytes, `s` or `u`.
    signs: str = ""

    @property
    def parameters(self) -> list[str]:
        rows = "strided<[?, 1], offset: ?>"
        panels = f"strided<[?, {SIDE * self.group}, {self.group}, 1], offset: ?>"
        return [
            f"memref<?x?x{self.factor}, {rows}>",
            f"memref<?x?x{SIDE}x{self.group}x{self.factor}, {panels}>",
            f"memref<?x?x{self.sum}, {rows}>",
        ]


ROUTINES = {
    **{
        f"tilewright_amx_{a}8{b}8": Routine(f"tdpb{a}{b}d", "i8", "i32", 4, a + b)
        for a in "su"
        for b in "su"
    },
    "tilewright_amx_bf16": Routine("tdpbf16ps", "bf16", "f32", 2),
}
