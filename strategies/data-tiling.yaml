version: 1
description: Matmul through `linalg.mmt4d`, with all three operands packed
# Each packed tile is one register tile, so the innermost loop reads both inputs in order.
# Packing A and C costs two passes more than `gemm` makes.
params: {mr: $host_mr, nr: $host_nr}
steps:
  - pack: {match: linalg.matmul, tiles: [$mr, $nr, 1]}
  - tile: {sizes: [1, 1, 1], interchange: [1, 0, 2, 3, 4, 5]}
  - vectorize
