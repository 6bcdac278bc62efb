description: Register tiles that fit this CPU
steps:
  - tile: {match: linalg.matmul, sizes: [$host_mr, $host_nr, 1]}
  - vectorize
