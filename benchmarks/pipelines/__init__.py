"""Image pipelines beside Halide, and a stencil in time beside gcc."""
