version: 1
description: Matmul of bf16 into f32, on dot-product instructions that take denormals for zero
params:
  # 512 x 256 halves of B stay in L2.
  kc: 512
  nc: 256
  mr: $host_mr
  nr: $host_nr
  # One instruction sums two products into each lane, so two k lie side by side.
  kr: 2 if $host_bf16_dot else 1
steps:
  - tile: {match: linalg.matmul, sizes: [0, $nc, $kc], interchange: [1, 2, 0]}
  - promote:
      operands: [1]
      inner_tiles: {1: [$kr, $nr]}
      outer_order: {1: [1, 0]}
      inner_order: {1: [1, 0]}
  - tile: {sizes: [$mr, $nr, $kr]}
  - vectorize: {bf16_dot: $host_bf16_dot}
  - auto: {match: {interface: linalg}, optional: true}
