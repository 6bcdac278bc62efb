version: 1
description: Softmax of each row of a matrix, with one trip to memory
# One row stays in L1 for its three passes. Four vectors in flight hide the latency of the
# maximum and of the sum.
params: {width: $host_nr}
steps:
  - decompose: {match: linalg.softmax, mark: part}
  - fuse: {match: {marker: part, nth: 5}, sizes: [1], producers: {marker: part}, mark: part}
  - tile: {match: {op: linalg.generic, marker: part}, sizes: [0, $width]}
  - vectorize
  - vectorize: {match: {marker: part}}
