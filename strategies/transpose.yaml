version: 1
description: 2-D transposition by shuffles in registers
# A square of one vector's width reads and writes whole vectors. Within blocks of 64 x 64, each
# cache line is used up before the next rows push it out.
params: {block: 64}
steps:
  - tile: {match: linalg.transpose, sizes: [$block, $block]}
  - tile: {sizes: [$lanes, $lanes]}
  - vectorize
