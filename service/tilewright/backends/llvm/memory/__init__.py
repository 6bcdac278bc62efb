"""Buffers: their layouts, their lives and the checks on their use."""
