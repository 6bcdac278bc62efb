version: 1
description: Three transpositions around a row-major matmul, at 24 x 64 x 192
steps:
  - tile: {match: linalg.copy, sizes: [$lanes, $lanes]}
  - vectorize
  - tile: {match: linalg.matmul, sizes: [$host_mr, $host_nr, 1], interchange: [1, 0, 2]}
  - vectorize
