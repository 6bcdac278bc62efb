"""Measurements of speed, each a ratio to a peer that is timed in turns in the same run."""
