description: Matmul on a GPU's threads, with tiles of both factors on their way to workgroup memory
# A thread's 8x8 sums take 64 registers, and it does 64 multiply-adds for 16 values that it reads.
params: {bm: 128, bn: 128, bk: 16, tm: 8, tn: 8, stages: 3}
search: {bm: [64, 128, 256], bn: [64, 128, 256], bk: [8, 16, 32], tm: [4, 8, 16], tn: [4, 8]}
steps:
  - tile: {match: linalg.matmul, sizes: [$bm, $bn], loop: blocks}
  - tile: {sizes: [0, 0, $bk]}
  - promote: {operands: [0, 1], memory_space: workgroup, stages: $stages}
  - tile: {sizes: [$tm, $tn], loop: threads}
  - tile: {sizes: [0, 0, 4]}
  - vectorize: {along: 1}
  - unroll: {factor: full}
  # Left alone, a fill or an epilogue would run on one thread.
  - auto: {match: {interface: linalg}, optional: true}
