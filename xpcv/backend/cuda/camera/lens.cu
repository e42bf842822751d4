#include "common/common.cuh"

// Blocks are 32 x 8. The matrices and coefficients are rounded to F once for each block.
template <class F>
__global__ void distort_pixels(const double* __restrict__ backward, const double* __restrict__ coefficients,
                               const double* __restrict__ inner, F* out, int height, int width) {
  __shared__ F m[20];
  if (const int i = threadIdx.x; threadIdx.y == 0 && i < 20) m[i] = i < 9 ? backward[i] : i < 14 ? coefficients[i - 9] : inner[i - 14];
  __syncthreads();
  const Tile tile = find_tile(height, width, 8, 32);
  const int column = tile.x + threadIdx.x, row = tile.y + threadIdx.y;
  if (column >= width || row >= height) return;
  const F k1 = m[9], k2 = m[10], p1 = m[11], p2 = m[12], k3 = m[13], *k = m + 14, scale = 1 / (m[6] * column + m[7] * row + m[8]);
  const F x = (m[0] * column + m[1] * row + m[2]) * scale, y = (m[3] * column + m[4] * row + m[5]) * scale, r2 = x * x + y * y;
  F gain = 1 + r2 * (k1 + r2 * (k2 + r2 * k3)) + 2 * (p1 * y + p2 * x);
  const F rise = 2 * (k1 + r2 * (2 * k2 + 3 * r2 * k3)), xy = rise * x * y + 2 * (p1 * x + p2 * y);
  const F xx = gain + x * (rise * x + 4 * p2), yy = gain + y * (rise * y + 4 * p1);
  if (!(xx > 0 && xx * yy > xy * xy)) gain = not_a_number();
  const F u = x * gain + p2 * r2, v = y * gain + p1 * r2;
  F* pixel = out + 2 * ((i64)row * width + column);
  pixel[0] = k[0] * u + k[1] * v + k[2], pixel[1] = k[4] * v + k[5];
}
