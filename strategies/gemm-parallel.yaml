version: 1
description: Like `gemm`, with blocks of columns spread over the threads
params:
  # Each thread packs its own 1024 x 128 f32 block of B, 512 KiB, which stays in its L2.
  # Narrow blocks leave enough of them to share out.
  kc: 1024
  nc: 128
  mr: $host_mr
  nr: $host_nr
steps:
  - tile: {match: linalg.matmul, sizes: [0, $nc, $kc], loop: parallel}
  - promote: {operands: [1], inner_tiles: {1: [0, $nr]}}
  - tile: {sizes: [$mr, $nr, 1]}
  - vectorize
