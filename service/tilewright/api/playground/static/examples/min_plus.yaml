ops: |
  def min_plus(A: f32(M, K), B: f32(K, N)) -> (C: f32(M, N)) {
    C(m, n) = minimumf<k>(addf(A(m, k), B(k, n)));
  }
steps:
  - tile: {match: linalg.min_plus, sizes: [4, $host_nr, 1]}
  - vectorize
