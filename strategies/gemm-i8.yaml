version: 1
description: Signed i8 matmul into i32, on dot-product instructions
params:
  # 1024 x 512 bytes of B stay in L2.
  kc: 1024
  nc: 512
  # i32 accumulators are as wide as f32 ones. Widening the bytes first takes some rows' registers.
  mr: $host_i8_mr
  nr: $host_nr
steps:
  - tile: {match: [linalg.matmul, linalg.matmul_i8_i8_i32], sizes: [0, $nc, $kc], interchange: [1, 2, 0]}
  # One instruction sums four products into each lane, so four k lie side by side.
  # x86's VNNI takes one unsigned operand: that is what `flip_sign` makes of B.
  - promote:
      operands: [1]
      inner_tiles: {1: [4, $nr]}
      outer_order: {1: [1, 0]}
      inner_order: {1: [1, 0]}
      flip_sign: $host_vnni
  - tile: {sizes: [$mr, $nr, 4]}
  - vectorize
