description: The rows' means slide through a ring, a strip of each row at a time
params: {strip: 128, width: 4 * $lanes}
steps:
  - fuse_elementwise: {match: {name: "add*"}}
  - fuse: {match: {name: div_1}, sizes: [1, $strip], producers: {name: div}, store_at: 0}
  - prefetch: {operands: [3], depth: 1, ahead: 384 // $strip, cache: 1}
  - prefetch: {match: {name: div}, operands: [0], depth: 1, ahead: 384 // $strip, cache: 1}
  - tile: {match: linalg.generic, sizes: [1, $width]}
  - vectorize
