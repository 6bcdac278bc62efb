version: 1
description: Column-major matmul at 24 x 64 x 192
# The op's loops are n, m and k. Columns are contiguous, so the lanes run along m.
steps:
  - tile: {match: linalg.matmul_column_major, sizes: [12, 24, 1]}
  - vectorize: {along: 1}
