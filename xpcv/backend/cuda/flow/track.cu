#include "common/common.cuh"

// A window's corner as a whole pixel and a fraction, which all its samples share.
struct Window {
  const float* image;
  int height, width, left, top;
  float across, down;

  __device__ Window(const float* image, int height, int width, float x, float y, int radius)
      : image(image), height(height), width(width), left((int)floorf(x) - radius), top((int)floorf(y) - radius),
        across(x - floorf(x)), down(y - floorf(y)) {}

  __device__ float at(int column, int row) const {
    const int x = left + column, y = top + row;
    if (x < 0 || y < 0 || x >= width - 1 || y >= height - 1) return not_a_number();
    const float* p = image + y * width + x;
    const float upper = p[0] + across * (p[1] - p[0]), lower = p[width] + across * (p[width + 1] - p[width]);
    return upper + down * (lower - upper);
  }
};

// A block is one warp and follows one point. The template, with a border of one pixel, is in shared memory.
__global__ void refine_points(const float* __restrict__ first, const float* __restrict__ second, const i64* __restrict__ owners,
                              const float* __restrict__ points, const float* __restrict__ guesses, const float* __restrict__ floors,
                              float* places, bool* firm, int height, int width, int radius, int iterations, float tolerance, float min_gain, float lost_gain) {
  extern __shared__ float patch[];
  const i64 point = blockIdx.x, origin = owners[point] * height * width;
  const int side = 2 * radius + 1, pitch = side + 2;
  const Window source(first + origin, height, width, points[2 * point], points[2 * point + 1], radius + 1);
  for (int i = threadIdx.x; i < pitch * pitch; i += 32) patch[i] = source.at(i % pitch, i / pitch);
  __syncthreads();
  const float unit = 1 / floors[point], share = 1.f / (side * side);
  float x = guesses[2 * point], y = guesses[2 * point + 1];
  // Sums about the middle pixel's value keep their precision.
  const float middle = patch[(radius + 1) * (pitch + 1)], level = fabsf(middle) <= LARGEST ? middle : 0;
  bool solved = false;
  for (int round = 0; round < iterations; round++) {
    const Window target(second + origin, height, width, x, y, radius);
    float xx = 0, xy = 0, yy = 0, xt = 0, yt = 0, xv = 0, yv = 0, vv = 0, vt = 0, x1 = 0, y1 = 0, v1 = 0, t1 = 0, count = 0;
    for (int i = threadIdx.x; i < side * side; i += 32) {
      const int row = i / side, column = i - row * side;
      const float* own = patch + (row + 1) * pitch + column + 1;
      const float gx = 0.5f * unit * (own[1] - own[-1]), gy = 0.5f * unit * (own[pitch] - own[-pitch]);
      const float change = unit * (own[0] - target.at(column, row));
      if (!(fabsf(change + gx + gy) <= LARGEST)) continue;
      const float v = unit * (own[0] - level);
      xx += gx * gx, xy += gx * gy, yy += gy * gy, xt += gx * change, yt += gy * change;
      xv += gx * v, yv += gy * v, vv += v * v, vt += v * change, x1 += gx, y1 += gy, v1 += v, t1 += change, count++;
    }
    count = 1 / warp_sum(count), x1 = warp_sum(x1), y1 = warp_sum(y1), v1 = warp_sum(v1), t1 = warp_sum(t1);
    const auto centered = [&](float products, float a, float b) { return (warp_sum(products) - a * b * count) * share; };
    xv = centered(xv, x1, v1), yv = centered(yv, y1, v1), vt = centered(vt, v1, t1), vv = 1 / centered(vv, v1, v1);
    xx = centered(xx, x1, x1) - xv * xv * vv, xy = centered(xy, x1, y1) - xv * yv * vv, yy = centered(yy, y1, y1) - yv * yv * vv;
    xt = centered(xt, x1, t1) - xv * vt * vv, yt = centered(yt, y1, t1) - yv * vt * vv;
    const float scale = 1 / ((xx * yy - xy * xy) * fmaxf(1 - vt * vv, min_gain));
    const float dx = (yy * xt - xy * yt) * scale, dy = (xx * yt - xy * xt) * scale;
    solved = xx + yy - hypotf(xx - yy, 2 * xy) > 2 && fabsf(dx + dy) <= LARGEST;
    if (!solved) break;
    solved = 1 - vt * vv > lost_gain;
    x += fminf(fmaxf(dx, -radius), radius), y += fminf(fmaxf(dy, -radius), radius);
    if (dx * dx + dy * dy < tolerance * tolerance) break;
  }
  if (threadIdx.x == 0) places[2 * point] = x, places[2 * point + 1] = y, firm[point] = solved;
}
