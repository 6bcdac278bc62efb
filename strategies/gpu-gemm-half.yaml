description: Matmul of f16 or bf16 on a GPU's tensor cores
# A warp's 64x64 sums take 128 registers of each of its threads.
params: {bm: 128, bn: 128, bk: 64, wm: 64, wn: 64, stages: 3}
search: {bm: [64, 128, 256], bn: [64, 128, 256], bk: [32, 64], wm: [32, 64], stages: [2, 3, 4]}
steps:
  - tile: {match: linalg.matmul, sizes: [$bm, $bn], loop: blocks}
  - tile: {sizes: [0, 0, $bk]}
  - promote: {operands: [0, 1], memory_space: workgroup, stages: $stages}
  - tile: {sizes: [$wm, $wn], loop: warps}
  - lower: {to: warp}
  # Left alone, a fill or an epilogue would run on one thread.
  - auto: {match: {interface: linalg}, optional: true}
