#include "common/common.cuh"

__global__ void pick_in_cells(const float* __restrict__ plane, int width, int cell, int columns, int count, float* out) {
  const i64 item = thread_index();
  if (item >= count) return;
  const int left = item % columns * cell + 1, top = item / columns * cell + 1;
  int best_x = left, best_y = top;
  float best = 0;
  for (int y = top; y < top + cell; y++)
    for (int x = left; x < left + cell; x++) {
      const float* at = plane + (i64)y * width + x;
      const float slope = fabsf(at[1] - at[-1]) + fabsf(at[width] - at[-width]);
      if (slope > best && slope <= LARGEST) best = slope, best_x = x, best_y = y;
    }
  out[2 * item] = 2 * best_x, out[2 * item + 1] = 2 * best_y;
}

struct Tap { float weight, slope; };
__device__ inline Tap window(float offset) {
  const float bell = fmaxf(1 - offset * offset / 16, 0.f), power = (bell * bell) * (bell * bell) * bell * (1 / 2.7279f);
  return {power * bell, 0.75f * offset * power};
}

__global__ void sample_windows(const float* __restrict__ plane, int height, int width, const float* __restrict__ xy, int count, Values<double, 9> m,
                               float min_known, float* out) {
  const i64 item = thread_index();
  if (item >= count) return;
  const double u = xy[2 * item], v = xy[2 * item + 1], scale = 1 / (m[6] * u + m[7] * v + m[8]);
  const double x = (m[0] * u + m[1] * v + m[2]) * scale, y = (m[3] * u + m[4] * v + m[5]) * scale;
  float sum = 0, sum_x = 0, sum_y = 0, weight = 0, weight_x = 0, weight_y = 0;
  if (x > -1 && x < width && y > -1 && y < height) {
    const int left = min(max((int)x - 3, 0), width - 8), top = min(max((int)y - 3, 0), height - 8);
    const float first_x = left - x, first_y = top - y;
    for (int row = 0; row < 8; row++) {
      const Tap down = window(first_y + row);
#pragma unroll
      for (int column = 0; column < 8; column++) {
        const Tap across = window(first_x + column);
        const float value = plane[(i64)(top + row) * width + left + column];
        if (!(fabsf(value) <= LARGEST)) continue;
        const float both = down.weight * across.weight, along_x = down.weight * across.slope, along_y = down.slope * across.weight;
        sum += both * value, sum_x += along_x * value, sum_y += along_y * value;
        weight += both, weight_x += along_x, weight_y += along_y;
      }
    }
  }
  const float inverse = weight > min_known ? 1 / weight : not_a_number(), value = sum * inverse;
  out[item] = value;
  out[count + item] = (sum_x - value * weight_x) * inverse;
  out[2 * (i64)count + item] = (sum_y - value * weight_y) * inverse;
}
