"""StableHLO, from its specification. It checks the lowering to linalg."""

from tilewright.verify.reference.stablehlo import (  # noqa: F401 - each registers its ops
    elementwise,
    moving,
    regions,
    sums,
)
