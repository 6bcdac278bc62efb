# Blocks for the cache, B copied into panels, then tiles for the registers.
params: {kc: 256, nc: 512, mr: $host_mr, nr: $host_nr, pack: true}
steps:
  - tile: {match: linalg.matmul, sizes: [0, $nc, $kc], interchange: [1, 2, 0]}
  - promote: {operands: [1], inner_tiles: {1: [0, $nr]}, when: $pack}
  - tile: {sizes: [$mr, $nr, 1]}
  - vectorize
search:
  kc: [64, 128, 256, 512]
  nc: [128, 256, 512]
  pack: [true, false]
