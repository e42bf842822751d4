// Enters a row in a list of the nearest, which stays in registers.
template <int COUNT> __device__ inline void keep_nearer(float* best, int* found, float distance, int row) {
  if (!(distance < best[COUNT - 1])) return;
#pragma unroll
  for (int i = 0; i < COUNT; i++)
    if (distance < best[i]) {
      const float farther = best[i];
      const int displaced = found[i];
      best[i] = distance, found[i] = row, distance = farther, row = displaced;
    }
}
