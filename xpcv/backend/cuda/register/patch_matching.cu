#include "common/common.cuh"

constexpr int WARPS = 4;

__device__ inline float bilinear(const float* __restrict__ plane, int height, int width, double x, double y) {
  if (x + y != x + y) return not_a_number();
  x = fmin(fmax(x, 0.0), width - 1.0), y = fmin(fmax(y, 0.0), height - 1.0);
  const int left = x, top = y;
  const float across = x - left, down = y - top, *upper = plane + (i64)top * width + left, *lower = upper + (down > 0 ? width : 0);
  const float a = upper[0] + across * (upper[across > 0] - upper[0]), b = lower[0] + across * (lower[across > 0] - lower[0]);
  return a + down * (b - a);
}

// A lane holds every 32nd value of a patch. `at` samples them, and they get mean 0 and length 1.
template <int SIDE, class At> __device__ inline void load_patch(At at, float* values) {
  constexpr int SIZE = SIDE * SIDE, EACH = (SIZE + 31) / 32;
  float total = 0, squares = 0;
#pragma unroll
  for (int i = 0; i < EACH; i++) {
    const int index = 32 * i + threadIdx.x % 32;
    total += values[i] = index < SIZE ? at(index % SIDE - SIDE / 2, index / SIDE - SIDE / 2) : 0;
  }
  const float mean = warp_sum(total) / SIZE;
#pragma unroll
  for (int i = 0; i < EACH; i++)
    if (32 * i + threadIdx.x % 32 < SIZE) values[i] -= mean, squares += values[i] * values[i];
  const float scale = rsqrtf(warp_sum(squares));
#pragma unroll
  for (int i = 0; i < EACH; i++) values[i] *= scale;
}

// A warp takes one patch through all its steps. The template and its gradients stay in registers.
template <int RADIUS>
__global__ void __launch_bounds__(32 * WARPS) track_by_warps(const float* __restrict__ source, int source_height, int source_width, const float* __restrict__ target,
                                                             int height, int width, const double* __restrict__ corners, const bool* __restrict__ wanted, int count,
                                                             const double* __restrict__ m, double spacing, int steps, float min_correlation, double* out) {
  constexpr int SIDE = 2 * RADIUS + 1, EACH = (SIDE * SIDE + 31) / 32;
  __shared__ float templates[WARPS][32 * EACH];
  const int row = thread_index() / 32, lane = threadIdx.x % 32;
  if (row >= count) return;
  double x = corners[2 * row], y = corners[2 * row + 1];
  bool found = wanted[row];
  if (found) {
    float own[EACH], gx[EACH], gy[EACH], patch[EACH], *shared = templates[threadIdx.x / 32];
    load_patch<SIDE>([&](int right, int down) {
      const double u = x + spacing * right, v = y + spacing * down, scale = 1 / (m[6] * u + m[7] * v + m[8]);
      return bilinear(source, source_height, source_width, (m[0] * u + m[1] * v + m[2]) * scale, (m[3] * u + m[4] * v + m[5]) * scale);
    }, own);
#pragma unroll
    for (int i = 0; i < EACH; i++) shared[32 * i + lane] = own[i];
    __syncwarp();
    const float half = 0.5 / spacing;
    float xx = 0, xy = 0, yy = 0, squares = 0;
#pragma unroll
    for (int i = 0; i < EACH; i++) {
      const int at = 32 * i + lane;
      const bool inner = at % SIDE > 0 && at % SIDE < SIDE - 1 && at > SIDE && at < SIDE * (SIDE - 1);
      gx[i] = inner ? half * (shared[at + 1] - shared[at - 1]) : 0, gy[i] = inner ? half * (shared[at + SIDE] - shared[at - SIDE]) : 0;
      xx += gx[i] * gx[i], xy += gx[i] * gy[i], yy += gy[i] * gy[i];
    }
    xx = warp_sum(xx), xy = warp_sum(xy), yy = warp_sum(yy);
    const float inverse = 1 / (xx * yy - xy * xy);
#pragma unroll 1
    for (int step = 0; step < steps; step++) {
      load_patch<SIDE>([&](int right, int down) { return bilinear(target, height, width, x + spacing * right, y + spacing * down); }, patch);
      float ex = 0, ey = 0;
      squares = 0;
#pragma unroll
      for (int i = 0; i < EACH; i++) {
        const float error = patch[i] - own[i];
        ex += gx[i] * error, ey += gy[i] * error, squares += error * error;
      }
      ex = warp_sum(ex), ey = warp_sum(ey);
      x -= (yy * ex - xy * ey) * inverse, y -= (xx * ey - xy * ex) * inverse;
    }
    found = 1 - warp_sum(squares) / 2 > min_correlation && (x + y) * 0 == 0;
  }
  if (lane < 2) out[2 * row + lane] = found ? (lane ? y : x) : not_a_number();
}

__global__ void pick_corners(const float* __restrict__ plane, int width, int step, int cell, int columns, int count, float min_lesser, double* xy,
                             float* strength) {
  const i64 item = thread_index(), down = (i64)step * width;
  if (item >= count) return;
  const int left = item % columns * cell + 2, top = item / columns * cell + 2;
  int best_x = left, best_y = top;
  float best = 0;
  for (int y = top; y < top + cell; y++)
    for (int x = left; x < left + cell; x++) {
      float xx = 0, mixed = 0, yy = 0;
#pragma unroll
      for (int i = 0; i < 9; i++) {
        const float* at = plane + (y + i / 3 - 1) * down + (x + i % 3 - 1) * step;
        const float gx = at[step] - at[-step], gy = at[down] - at[-down];
        xx += gx * gx, mixed += gx * gy, yy += gy * gy;
      }
      const float trace = xx + yy, a = (xx - yy) / trace, b = 2 * mixed / trace, lesser = 1 - sqrtf(a * a + b * b);
      if (lesser > min_lesser && lesser * trace / 2 > best) best = lesser * trace / 2, best_x = x, best_y = y;
    }
  xy[2 * item] = step * best_x, xy[2 * item + 1] = step * best_y, strength[item] = best;
}
