#include "common/common.cuh"

// Blocks are 32 x 8.
__global__ void steepest_pixels(const float* __restrict__ planes, float* out, int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 plane = (i64)height * width, origin = tile.image * 3 * plane;
  const int left = border_index(x - 1, width, MIRROR), right = border_index(x + 1, width, MIRROR);
  const int up = border_index(y - 1, height, MIRROR), down = border_index(y + 1, height, MIRROR);
  float dx = 0, dy = 0, square = -1;
  for (int channel = 0; channel < 3; channel++) {
    const float* p = planes + origin + channel * plane;
    const float a = 0.5f * (p[y * width + right] - p[y * width + left]), b = 0.5f * (p[down * width + x] - p[up * width + x]);
    if (a * a + b * b > square) dx = a, dy = b, square = a * a + b * b;
  }
  const float inverse = 1 / (square + 1e-12f);
  float* result = out + origin + y * width + x;
  result[0] = sqrtf(square), result[plane] = (dx * dx - dy * dy) * inverse, result[2 * plane] = 2 * dx * dy * inverse;
}
