"""One module or package per step. `table` lists them, and `shared` has what several use."""
