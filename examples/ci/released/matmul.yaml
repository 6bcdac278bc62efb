description: Register tiles of one vector's width
steps:
  - tile: {match: linalg.matmul, sizes: [4, $lanes, 1]}
  - vectorize
