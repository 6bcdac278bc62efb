"""Ops that other projects have added to the transform dialect, and that the wheel lacks.

Each is read as an `include` of a sequence of its own (`stand_ins.py`). That sequence holds ops of
the wheel, or calls a function of ours while the interpreter waits (`serving.py`). So these ops work
wherever others do, and the script's handles outlive them. `table.py` lists them.
"""
