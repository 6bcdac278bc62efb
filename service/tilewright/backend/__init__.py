"""Compiles MLIR to machine code."""
