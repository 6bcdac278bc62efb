version: 1
description: Row-major matmul at 24 x 64 x 192
# A panel of B, one register tile wide, is at most 16 KiB, and stays in L1 for all rows.
steps:
  - tile: {match: linalg.matmul, sizes: [$host_mr, $host_nr, 1], interchange: [1, 0, 2]}
  - vectorize
