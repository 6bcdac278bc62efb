version: 1
description: Matmul of bytes into i32, or of bf16 into f32, on Intel's AMX
params:
  # 2048 x 256 halves of B stay in L2.
  kc: 2048
  nc: 256
  # The terms that one instruction adds to a sum: 4 of bytes, 2 of bf16.
  kr: 4
steps:
  - pad: {match: linalg.matmul, multiples: [0, 0, $kr], optional: true}
  - tile: {match: linalg.matmul, sizes: [0, $nc, $kc], interchange: [1, 2, 0]}
  - promote:
      operands: [1]
      inner_tiles: {1: [$kr, 16]}
      outer_order: {1: [1, 0]}
      inner_order: {1: [1, 0]}
  - lower: {to: amx}
  - auto: {match: {interface: linalg}, optional: true}
