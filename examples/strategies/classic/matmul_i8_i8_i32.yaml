version: 1
description: i8 matmul at 24 x 64 x 192
steps:
  - use: {strategy: gemm-i8}
