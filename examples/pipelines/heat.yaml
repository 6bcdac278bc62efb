description: Strips of rows stream through the planes, and take each several steps further
params: {rows: 16, pairs: 4}
steps:
  - double_buffer: {match: {name: time}}
  - skew: {sizes: [1, $rows], interchange: [1, 0], trips: $pairs}
  - tile: {match: {name: next}, sizes: [1, 1, 4 * $lanes]}
  - vectorize
