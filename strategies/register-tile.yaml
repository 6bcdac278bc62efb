version: 1
description: One level of register tiles, for matrices that fit in the cache
params:
  # As many accumulators as leave registers for one row of B and a broadcast of A.
  mr: $host_mr
  nr: $host_nr
  # Several steps of k in each trip hide the cost of the loop.
  kr: 4
steps:
  # Columns go outermost, so that one panel of B stays in L1 for all rows.
  - tile: {match: [linalg.matmul, linalg.matmul_*], sizes: [$mr, $nr, $kr], interchange: [1, 0, 2]}
  - vectorize
  - tile: {match: [linalg.fill, linalg.copy], sizes: [4, $nr], optional: true}
  - vectorize: {optional: true}
