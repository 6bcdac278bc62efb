"""The one lowering of `vector.contract` and its kin to registers."""
