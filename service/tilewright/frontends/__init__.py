"""From what users have to an MLIR module and its weights."""
