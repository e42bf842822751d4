#include "common/common.cuh"

// A warp for each pixel: neighbouring pixels choose different templates, but a warp reads one in order.
__global__ void score_rotated(const float* __restrict__ padded, const int* __restrict__ choices, const float* __restrict__ bank,
                             float* out, i64 total, int height, int width, int side) {
  const i64 pixel = thread_index() / 32;
  if (pixel >= total || choices[pixel] < 0) return;
  const int pitch = width + side - 1, area = side * side;
  const float* window = padded + (pixel / width / height * (height + side - 1) + pixel / width % height) * pitch + pixel % width;
  const float *own = bank + (i64)choices[pixel] * 3 * area, middle = window[(i64)(side / 2) * (pitch + 1)];
  float forward = 0, backward = 0, size = 0, sum = 0, squares = 0;
  for (int i = threadIdx.x % 32; i < area; i += 32) {
    if (own[2 * area + i] <= 0) continue;
    const float value = window[(i64)(i / side) * pitch + i % side] - middle;
    forward += value * own[i], backward += value * own[area + i], size += 1, sum += value, squares += value * value;
  }
  forward = warp_sum(forward), backward = warp_sum(backward), sum = warp_sum(sum), size = warp_sum(size);
  const float spread = warp_sum(squares) - sum * sum / size;
  if (threadIdx.x % 32 == 0 && spread > 0) out[2 * pixel] = forward * rsqrtf(spread), out[2 * pixel + 1] = backward * rsqrtf(spread);
}
