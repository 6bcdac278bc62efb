"""Writes in plain ops and types what the rest of the compiler has no need to know."""
