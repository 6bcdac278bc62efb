"""Random programs under random strategies. `python -m tests.fuzz --help` runs many."""
