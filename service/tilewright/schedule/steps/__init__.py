"""One module per step, and the clean-ups that follow each. `table` lists the steps."""
