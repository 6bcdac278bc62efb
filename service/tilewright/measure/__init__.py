"""Checks that a kernel is right, then measures how fast it is."""
