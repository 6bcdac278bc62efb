"""From MLIR to machine code."""
