"""One module per MLIR dialect. Importing them fills the emitter's tables."""
