description: One step in each pass, in place, with two planes of new values in a ring
steps:
  - skew: {match: {name: time}, sizes: [1, 2], trips: 1}
  - tile: {sizes: [1, 1, 12 * $lanes]}
  # Operand 2 is the next plane, the only one that comes from memory.
  - prefetch: {match: {name: next}, operands: [2], depth: 2, ahead: 8}
  - vectorize: {match: {name: [next, stored.copy]}}
