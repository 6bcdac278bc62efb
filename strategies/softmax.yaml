version: 1
description: Softmax of each row of a matrix, with one trip to memory
# One row stays in L1 for its three passes. Several vectors in flight hide the latency of the
# maximum and of the sum.
params: {width: $host_nr}
steps:
  - decompose: {match: linalg.softmax, mark: softmax.part}
  - fuse:
      match: {marker: softmax.part, nth: 5}
      sizes: [1]
      producers: {marker: softmax.part}
      mark: softmax.part
  - tile: {match: {marker: softmax.part, body: {reduction_position: 0}}, sizes: [0, $width]}
  - vectorize
  # One vector at a time leaves the registers to the constants of `exp`.
  - tile: {match: {op: linalg.generic, marker: softmax.part}, sizes: [0, $lanes]}
  - vectorize
  - vectorize: {match: {marker: softmax.part}}
