# The loops: image, row, column, output channel; filter row, filter column, input channel.
params: {columns: $host_mr, channels: $host_nr}
steps:
  - tile: {match: {interface: convolution}, sizes: [1, 1, $columns, $channels, 1, 1, 1]}
  - vectorize
search:
  columns: [2, 4, 6, 8, 12]
  channels: [16, 32, 64]
