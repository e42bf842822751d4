// The data terms of a tile: the second frame is warped into shared memory, and linearised there.
#include "flow/flow.cuh"

// One image's flow, `rows` x `columns`, read at the frames' size. If it is smaller, that is `resize_flow`.
struct Flow {
  const float* __restrict__ planes;
  int rows, columns, height, width;

  __device__ float2 at(int x, int y) const {
    const float* vs = planes + (i64)rows * columns;
    if (rows == height && columns == width) return make_float2(planes[y * width + x], vs[y * width + x]);
    const float step_x = (float)columns / width, step_y = (float)rows / height;
    const float across = fmaxf((x + 0.5f) * step_x - 0.5f, 0), down = fmaxf((y + 0.5f) * step_y - 0.5f, 0);
    const int left = min((int)across, columns - 1), top = min((int)down, rows - 1);
    const int right = left + 1 < columns, below = top + 1 < rows ? columns : 0;
    const auto blend = [&](const float* p) {
      const float upper = p[0] + (across - left) * (p[right] - p[0]), lower = p[below] + (across - left) * (p[below + right] - p[below]);
      return upper + (down - top) * (lower - upper);
    };
    return make_float2(blend(planes + top * columns + left) / step_x, blend(vs + top * columns + left) / step_y);
  }
};

__device__ inline float cubic(float t, float a, float b, float c, float d) {
  const float s = 1 - t;
  return -0.5f * t * s * (s * a + t * d) + ((1.5f * t - 2.5f) * t * t + 1) * b + ((1.5f * s - 2.5f) * s * s + 1) * c;
}

// Clamping the taps stands in for the margin of `pull_back`.
__device__ inline float pull_back(const float* __restrict__ second, int x, int y, float2 motion, int height, int width) {
  const float left = x + floorf(motion.x), top = y + floorf(motion.y);
  if (!(left >= -1 && left < width && top >= -1 && top < height)) return not_a_number();
  int columns[4];
  float rows[4];
#pragma unroll
  for (int i = 0; i < 4; i++) columns[i] = min(max((int)left + i - 1, 0), width - 1);
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const float* row = second + min(max((int)top + i - 1, 0), height - 1) * width;
    rows[i] = cubic(motion.x - floorf(motion.x), row[columns[0]], row[columns[1]], row[columns[2]], row[columns[3]]);
  }
  return cubic(motion.y - floorf(motion.y), rows[0], rows[1], rows[2], rows[3]);
}

// Fills ROWS x COLUMNS of `pairs` with the mean (x) and the change (y) of the two frames, from pixel (left, top).
// They are NaN outside the image. All threads of a one-dimensional block call it.
template <int ROWS, int COLUMNS>
__device__ inline void warp_tile(const float* __restrict__ first, const float* __restrict__ second, const Flow& flow, int left, int top,
                                 float2* pairs) {
#pragma unroll 1
  for (int i = threadIdx.x; i < ROWS * COLUMNS; i += blockDim.x) {
    const Pixel p = pixel_at(0, left + i % COLUMNS, top + i / COLUMNS, flow.height, flow.width);
    const float own = first[p.index];
    const float warped = p.inside ? pull_back(second, p.x, p.y, flow.at(p.x, p.y), flow.height, flow.width) : not_a_number();
    pairs[i] = make_float2(0.5f * (own + warped), warped - own);
  }
  __syncthreads();
}

__device__ inline void add_constraint(float (&terms)[5], float weight, float x, float y, float t) {
  terms[0] += weight * x * x, terms[1] += weight * x * y, terms[2] += weight * y * y;
  terms[3] -= weight * x * t, terms[4] -= weight * y * t;
}

// Adds `data_terms` for a step, at one pixel of `warp_tile`.
template <int PITCH> __device__ inline void add_terms(const float2* p, const Values<float, 4>& constancy, float (&terms)[5]) {
  const float brightness = constancy[0], gradient = constancy[1], softness = constancy[2] * constancy[2], floor = constancy[3] * constancy[3];
  const float x = 0.5f * (p[1].x - p[-1].x), y = 0.5f * (p[PITCH].x - p[-PITCH].x), t = p[0].y;
  const float xx = p[1].x + p[-1].x - 2 * p[0].x, yy = p[PITCH].x + p[-PITCH].x - 2 * p[0].x;
  const float xy = 0.25f * (p[PITCH + 1].x + p[-PITCH - 1].x - p[PITCH - 1].x - p[1 - PITCH].x);
  if (!(fabsf(xx + xy + yy) <= LARGEST)) return;
  if (softness == 0) return add_constraint(terms, brightness, x, y, t);
  const float scale = __fdividef(1, x * x + y * y + floor);
  add_constraint(terms, brightness * scale * rsqrtf(scale * t * t + softness), x, y, t);
  const float xt = 0.5f * (p[1].y - p[-1].y), yt = 0.5f * (p[PITCH].y - p[-PITCH].y);
  const float across = __fdividef(1, xx * xx + xy * xy + floor), down = __fdividef(1, xy * xy + yy * yy + floor);
  const float weight = gradient * rsqrtf(across * xt * xt + down * yt * yt + softness);
  add_constraint(terms, weight * across, xx, xy, xt);
  add_constraint(terms, weight * down, xy, yy, yt);
}

// Turns the terms for a step into those for the whole flow.
__device__ inline void add_motion(float (&terms)[5], float2 motion) {
  if (terms[0] + terms[2] == 0) return;
  terms[3] += terms[0] * motion.x + terms[1] * motion.y, terms[4] += terms[1] * motion.x + terms[2] * motion.y;
}
