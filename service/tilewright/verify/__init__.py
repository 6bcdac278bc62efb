"""Checks kernels against the program as it was written."""
