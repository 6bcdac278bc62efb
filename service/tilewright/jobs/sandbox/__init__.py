"""Processes that may crash, spin or misbehave at no cost to the one that asked for them."""
