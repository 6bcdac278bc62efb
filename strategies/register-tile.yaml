version: 1
description: One level of register tiles, for matrices that fit in the cache
# 12 x 32 f32 accumulators take 24 of the 32 AVX-512 registers, which leaves room for a row of B
# and a broadcast of A. Sixteen steps of k per trip hide the cost of the loop.
steps:
  - tile: {match: {op: [linalg.matmul, linalg.matmul_*]}, sizes: [12, 32, 16]}
  - vectorize
  - tile: {match: [linalg.fill, linalg.copy], sizes: [4, 32], optional: true}
  - vectorize: {optional: true}
