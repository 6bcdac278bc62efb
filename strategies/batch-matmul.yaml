version: 1
description: Many small matmuls, one after the other
# Small matrices fit L1 as they are, so packing would only add a pass.
params: {mr: $host_mr, nr: $host_nr}
steps:
  - tile: {match: linalg.batch_matmul, sizes: [1, $mr, $nr, 1], interchange: [0, 2, 1, 3]}
  - vectorize
