version: 1
description: Column-major matmul at 24 x 64 x 192
# The op's loops are n, m and k. Columns are contiguous, so the lanes run along m. A column of 24
# is one and a half AVX-512 registers; the back end lets two columns share a register for the halves.
steps:
  - tile: {match: linalg.matmul_column_major, sizes: [8, 24, 8]}
  - vectorize: {along: 1}
