"""The ops of tpp-mlir."""
