"""GPU kernels beside cuBLAS and PyTorch."""
