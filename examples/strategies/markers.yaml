version: 1
description: Four levels of tiles as a state machine of markers, then scalar loops
# Each step takes an op from one marker to the next, so their order in the list does not matter.
# An op without a marker starts as MEM.
steps:
  - greedy:
      steps:
        - tile: {match: {marker: L2}, sizes: [16, 32, 16], mark: L1}
        - tile:
            match: {op: linalg.matmul, marker: MEM, or_unmarked: true}
            sizes: [256, 512, 256]
            mark: L3
        - tile: {match: {marker: L1}, sizes: [2, 8, 4], mark: REG}
        - tile: {match: {marker: L3}, sizes: [64, 128, 64], mark: L2}
  - lower: {match: {marker: REG}, to: loops}
