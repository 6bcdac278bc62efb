"""Blocks, branches and loops."""
