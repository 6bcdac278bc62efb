"""Tilewright applies codegen strategies to MLIR linalg and runs the result."""
