"""Whole models and their layers: what it costs to compile them, and how fast they run."""
