#include "common/common.cuh"

constexpr int SIDE = 32;

// A tiled matrix product with the minimum in place of multiplication. Blocks are 32 x 8.
__global__ void intersect_tiles(const float* __restrict__ a, const float* __restrict__ b, float* out, int rows,
                                int columns, int depth) {
  __shared__ float left[SIDE][SIDE], right[SIDE][SIDE + 1];
  const Tile tile = find_tile(rows, columns, SIDE, SIDE);
  float sums[4] = {0, 0, 0, 0};
  for (int first = 0; first < depth; first += SIDE) {
    const int k = first + threadIdx.x;
    for (int r = threadIdx.y; r < SIDE; r += 8) {
      left[r][threadIdx.x] = k < depth && tile.y + r < rows ? a[(i64)(tile.y + r) * depth + k] : 0;
      right[r][threadIdx.x] = k < depth && tile.x + r < columns ? b[(i64)(tile.x + r) * depth + k] : 0;
    }
    __syncthreads();
    for (int i = 0; i < SIDE; i++)
#pragma unroll
      for (int r = 0; r < 4; r++) sums[r] += fminf(left[threadIdx.y + 8 * r][i], right[threadIdx.x][i]);
    __syncthreads();
  }
  for (int r = 0; r < 4; r++) {
    const int y = tile.y + threadIdx.y + 8 * r, x = tile.x + threadIdx.x;
    if (y < rows && x < columns) out[(i64)y * columns + x] = sums[r];
  }
}
