"""Rewrites that came after MLIR 22, within ops that it has."""
