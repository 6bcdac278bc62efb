"""Emits LLVM IR for a CPU, a file for each dialect."""
