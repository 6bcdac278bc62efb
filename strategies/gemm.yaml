version: 1
description: Matmul in cache blocks, with the right-hand side packed into panels
params:
  # A 256 x 512 f32 block of B is 512 KiB: it stays in L2 while the rows of A pass by.
  kc: 256
  nc: 512
  # As many accumulators as leave registers for one row of B and a broadcast of A.
  mr: $host_mr
  nr: $host_nr
  pack: true
steps:
  - tile: {match: linalg.matmul, sizes: [0, $nc, $kc], interchange: [1, 2, 0]}
  # The innermost loop then reads B from consecutive addresses.
  - promote: {operands: [1], inner_tiles: {1: [0, $nr]}, when: $pack}
  - tile: {sizes: [$mr, $nr, 1]}
  - vectorize
  - tile: {match: linalg.fill, sizes: [4, $nr], optional: true}
  - vectorize: {optional: true}
