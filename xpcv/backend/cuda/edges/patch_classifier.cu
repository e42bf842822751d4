#include "common/common.cuh"

__global__ void map_pixels(const float* __restrict__ x, const float* __restrict__ y, const float* __restrict__ blurred, float* out,
                           i64 total, int pixels) {
  const i64 index = thread_index();
  if (index >= total) return;
  const i64 image = index / pixels;
  const auto energy = [&](int k) {
    const i64 at = index + (3 * image + k) * pixels;
    return x[at] * x[at] + y[at] * y[at];
  };
  const auto mean = [&](int k) { return blurred[index + (2 * image + k) * pixels]; };
  const float maps[] = {sqrtf(sqrtf(energy(0))), sqrtf(sqrtf(energy(1) + energy(2))), sqrtf(sqrtf(energy(3))), mean(0),
                        sqrtf(sqrtf(hypotf(mean(1), mean(2))))};
#pragma unroll
  for (int k = 0; k < 5; k++) out[index + (4 * image + k) * pixels] = maps[k];
}

// Blocks are 32 x 8. `offsets` holds (y, x) pairs.
__global__ void score_pixels(const float* __restrict__ maps, const float* __restrict__ weights, const int* __restrict__ offsets,
                             float* out, int depth, int height, int width, int count) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 plane = (i64)height * width;
  float score = 0;
  for (int i = 0; i < count; i++) {
    const int at = border_index(y + offsets[2 * i], height, MIRROR) * width + border_index(x + offsets[2 * i + 1], width, MIRROR);
    for (int k = 0; k < depth; k++) score += weights[k * count + i] * maps[(tile.image * depth + k) * plane + at];
  }
  out[tile.image * plane + y * width + x] = score;
}
