version: 1
description: Column-major matmul at 24 x 64 x 192
# The op's loops are n, m and k. Columns are contiguous, so the lanes run along m.
# A column of 24 is one and a half AVX-512 registers, so 16 columns fill 24 of them.
steps:
  - tile: {match: linalg.matmul_column_major, sizes: [16, 24, 1]}
  - vectorize: {along: 1}
