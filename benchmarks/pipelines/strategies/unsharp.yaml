description: The gray image slides through a ring, and the ratio serves all three channels
params: {strip: 128, width: 4 * $lanes}
steps:
  - fuse_elementwise: {match: linalg.generic, optional: true}
  - fuse: {match: {name: mul_18}, sizes: [0, 1, $strip], store_at: 1}
  - prefetch: {operands: [2], depth: 1, ahead: 256 // $strip, cache: 1}
  - tile: {sizes: [1, 1, $width]}
  - vectorize
  - prefetch: {match: {name: add_1}, operands: [0, 1, 2], depth: 1, ahead: 256 // $strip, cache: 1}
  - tile: {match: linalg.generic, sizes: [1, $width]}
  - vectorize
