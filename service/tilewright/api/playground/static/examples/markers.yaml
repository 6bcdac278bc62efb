# Each step takes the op from one marker to the next, in whatever order they are listed.
steps:
  - mark: {match: linalg.matmul, mark: memory}
  - greedy:
      steps:
        - vectorize: {match: {marker: registers}}
        - tile: {match: {marker: cache}, sizes: [$host_mr, $host_nr, 1], mark: registers}
        - tile: {match: {marker: memory}, sizes: [96, 128, 128], mark: cache}
