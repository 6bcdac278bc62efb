version: 1
description: A sum, maximum or the like along each row of a matrix
# Several vectors are independent chains, which hides the latency of the combining op.
# The lanes are added up once for each row, after its loop.
params: {width: $host_nr}
steps:
  - tile: {match: {body: {reduction_position: 0}}, sizes: [1, $width]}
  - vectorize: {along: 1}
