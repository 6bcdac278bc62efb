description: The gray image and both gradients slide through rings, and all the rest is one op
params: {strip: 256, width: $lanes}
steps:
  - fuse_elementwise: {match: linalg.generic, optional: true}
  - inline: {match: {name: [mul_7, mul_8, mul_9]}}
  - inline: {match: {name: [add_13, add_21, add_30], may_be_absent: true}}
  - fuse: {match: {name: sub_7}, sizes: [1, $strip], store_at: 0}
  - tile: {match: linalg.generic, sizes: [1, $width]}
  - vectorize
