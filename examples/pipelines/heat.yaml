description: A wavefront through the planes that takes each of them several steps further
params: {trips: 8, rows: 0, width: 4 * $lanes}
steps:
  - skew: {match: {name: time}, sizes: [1, $rows], trips: $trips}
  - tile: {sizes: [1, 1, $width]}
  - vectorize
