#include "common/common.cuh"

template <class F>
__global__ void measure_activity(const F* __restrict__ gray, const F* __restrict__ previous, F* out, int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 at = (tile.image * height + y) * width + x;
  const F across = gray[at + (x + 1 < width)] - gray[at - (x > 0)], down = gray[at + (y + 1 < height ? width : 0)] - gray[at - (y > 0 ? width : 0)];
  out[at] = fabs(across) + fabs(down) + fabs(gray[at] - previous[at]);
}
