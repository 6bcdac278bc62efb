version: 1
description: NHWC convolution, with the lanes across the output channels
# This is a matmul's register tile: neighbouring pixels are the rows, output channels the columns.
# The window and the input channels are the reduction, so each output is written once.
params: {pixels: $host_mr, channels: $host_nr}
steps:
  - tile: {match: linalg.conv_2d_nhwc_hwcf, sizes: [1, 1, $pixels, $channels, 1, 1, 1]}
  - vectorize: {along: 3}
