/* examples/pipelines/heat.mlir as C is written: two buffers take turns. The caller has set their
   faces, and N and STEPS come from the command line. An even STEPS ends in `even`. */
typedef float cube[N][N][N];

static void step(const float (*restrict u)[N][N], float (*restrict next)[N][N]) {
  for (int z = 1; z < N - 1; z++)
    for (int y = 1; y < N - 1; y++)
      for (int x = 1; x < N - 1; x++)
        next[z][y][x] = u[z][y][x] * 0.4f + ((u[z - 1][y][x] + u[z + 1][y][x]) +
                                             (u[z][y - 1][x] + u[z][y + 1][x]) +
                                             (u[z][y][x - 1] + u[z][y][x + 1])) * 0.1f;
}

void heat(const cube start, cube odd, cube even) {
  step(start, odd);
  for (int time = 2; time <= STEPS; time++)
    time % 2 ? step(even, odd) : step(odd, even);
}
