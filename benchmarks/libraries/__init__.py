"""`auto` beside NumPy, IREE and ONNX Runtime. Run it with `make bench`."""
