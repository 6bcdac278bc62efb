description: The gray image and both gradients slide through rings, and all the rest is one op
params: {strip: 160, width: 4 * $lanes}
steps:
  # add_1 is the gray image, mul_4 and mul_6 are the gradients, and mul_7 to mul_9 their products.
  - fuse_elementwise:
      match: {name: [mul, mul_1, mul_2, mul_3, mul_5, "mul_1*", "add*", "sub*"]}
      optional: true
  - inline: {match: {name: [mul_7, mul_8, mul_9]}}
  - fuse: {match: {name: sub_7}, sizes: [1, $strip], store_at: 0}
  - tile: {sizes: [1, $width]}
  - prefetch: {operands: [54], depth: 1, ahead: 384 // $width, cache: 1}
  - vectorize
  - tile: {match: {name: add_1}, sizes: [1, $width]}
  - prefetch: {operands: [0, 1, 2], depth: 1, ahead: 384 // $width, cache: 1}
  - vectorize
  - tile: {match: linalg.generic, sizes: [1, $width]}
  - vectorize
