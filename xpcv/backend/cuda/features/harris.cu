#include "common/common.cuh"

constexpr int TILE = 32;

// Blocks are 32 x 8. Shared memory holds the three products over the tile and its rim, and then the same
// blurred down. A negative k asks for the lesser eigenvalue.
__global__ void respond_to_corners(const float* __restrict__ planes, float* out, int height, int width,
                                   const float* __restrict__ gain, const float* __restrict__ taps, int radius, float k) {
  extern __shared__ double storage[];
  const int side = TILE + 2 * radius, thread = threadIdx.y * 32 + threadIdx.x;
  float *products = (float*)storage, *blurred = products + 3 * side * side;
  const Tile tile = find_tile(height, width, TILE, TILE);
  const float* image = planes + tile.image * height * width;
  const float scale = gain[tile.image] / 8;

  for (int i = thread; i < side * side; i += 256) {
    const int x = border_index(tile.x + i % side - radius, width, MIRROR), y = border_index(tile.y + i / side - radius, height, MIRROR);
    const int left = border_index(x - 1, width, MIRROR), right = border_index(x + 1, width, MIRROR);
    const float *above = image + border_index(y - 1, height, MIRROR) * width, *middle = image + y * width;
    const float* below = image + border_index(y + 1, height, MIRROR) * width;
    const float falling = below[right] - above[left], rising = above[right] - below[left];
    const float dx = (2 * (middle[right] - middle[left]) + (falling + rising)) * scale;
    const float dy = (2 * (below[x] - above[x]) + (falling - rising)) * scale;
    products[i] = dx * dx, products[side * side + i] = dx * dy, products[2 * side * side + i] = dy * dy;
  }
  __syncthreads();

  for (int i = thread; i < TILE * side; i += 256) {
    float sums[3] = {0, 0, 0};
    for (int tap = 0; tap <= 2 * radius; tap++)
      for (int part = 0; part < 3; part++) sums[part] += taps[tap] * products[(part * side + tap) * side + i];
    for (int part = 0; part < 3; part++) blurred[part * TILE * side + i] = sums[part];
  }
  __syncthreads();

  const int x = tile.x + threadIdx.x;
  for (int row = threadIdx.y; x < width && row < TILE && tile.y + row < height; row += 8) {
    float xx = 0, xy = 0, yy = 0;
    const float* first = blurred + row * side + threadIdx.x;
    for (int tap = 0; tap <= 2 * radius; tap++)
      xx += taps[tap] * first[tap], xy += taps[tap] * first[TILE * side + tap], yy += taps[tap] * first[2 * TILE * side + tap];
    out[(tile.image * height + tile.y + row) * width + x] =
        k < 0 ? 0.5f * (xx + yy) - sqrtf(0.25f * (xx - yy) * (xx - yy) + xy * xy) : xx * yy - xy * xy - k * (xx + yy) * (xx + yy);
  }
}
