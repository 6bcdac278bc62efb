"""StableHLO, from its specification. It checks the lowering to linalg."""

from tilewright.verify.reference.stablehlo import elementwise, moving, regions, sums  # noqa: F401 - each registers its ops
