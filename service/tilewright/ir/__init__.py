"""Reading, inspecting and editing MLIR."""
