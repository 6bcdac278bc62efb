description: One step in each pass, in place, with two planes of new values in a ring
steps:
  - skew: {match: {name: time}, sizes: [1, 16], trips: 1}
  - tile: {sizes: [1, 1, 12 * $lanes]}
  - vectorize
