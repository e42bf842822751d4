#include "common/common.cuh"

// Blocks are 32 x 8. Windows double, so that the many pixels which a near neighbour beats stop early.
template <class F>
__global__ void mark_peaks(const F* __restrict__ planes, bool* out, int height, int width, const F* __restrict__ floor, int radius) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const F* image = planes + tile.image * height * width;
  const int index = y * width + x;
  const F own = image[index];
  bool leads = own > floor[tile.image];
  for (int reach = 0; leads && reach < radius;) {
    reach = min(radius, 2 * reach + 1);
    const int left = max(x - reach, 0), right = min(x + reach, width - 1);
    for (int row = max(y - reach, 0); leads && row <= min(y + reach, height - 1); row++)
      for (int other = row * width + left; other <= row * width + right; other++)
        if (image[other] > own || (image[other] == own && other < index)) leads = false;
  }
  out[tile.image * height * width + index] = leads;
}
