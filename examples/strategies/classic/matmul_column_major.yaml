version: 1
description: Column-major matmul at 24 x 64 x 192
# The op's loops are n, m and k. Columns are contiguous, so the lanes run along m.
params:
  # A column of 24 is one and a half AVX-512 registers. With AVX2 it is three, and only 4 fit.
  columns: 8
search: {columns: [4, 8, 12]}
steps:
  - tile: {match: linalg.matmul_column_major, sizes: [$columns, 24, 8]}
  - vectorize: {along: 1}
