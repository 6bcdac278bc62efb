"""Applies a strategy: the engine, its steps, and `auto`."""
