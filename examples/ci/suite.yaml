# tilewright check examples/ci/suite.yaml
version: 1
defaults:
  file: ../kernels/matmul.mlir
  strategy: matmul.yaml
cases:
  # The strategy under work may not fall behind the one that was released.
  - name: no regression
    params: {K: 128, N: 256}
    sweep: {M: [96, 125]}
    baseline: {strategy: released/matmul.yaml, max_slowdown: 1.1}

  # Ratios hold on any runner; rates in GFLOP/s hold on one kind of machine only.
  - name: near BLAS
    strategy: gemm
    params: {M: 256, K: 256, N: 256}
    expect: {min_speedup: {numpy: 0.5}}

  - name: edges are right
    sweep:
      - {M: 1, K: 1, N: 1}
      - {M: 7, K: 3, N: 65}
    benchmark: false
