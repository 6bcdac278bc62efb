# Keeps an mr x nr tile of C in registers, and walks along k.
params: {mr: $host_mr, nr: $host_nr, unroll: 2}
steps:
  - tile: {match: linalg.matmul, sizes: [$mr, $nr, 1]}
  - vectorize
  - unroll: {factor: $unroll}
search:  # What Tune tries.
  mr: [2, 4, 6, 8, 12]
  nr: [16, 32, 64]
  unroll: [1, 2, 4]
