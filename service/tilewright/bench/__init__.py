"""Times kernels, and explains their speed."""
