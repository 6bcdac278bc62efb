"""StableHLO, from its specification. It checks what the lowering to linalg has made of a program."""

from tilewright.verify.reference.stablehlo import (  # noqa: F401 - each registers its ops
    elementwise,
    moving,
    regions,
    sums,
)
