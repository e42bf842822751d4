#include "common/common.cuh"

struct Statistics {
  float dark, least, bright, greatest;
  double roughness, blocks;
};

__device__ inline void store_warp(Statistics s, double* out) {
  s = {warp_min(s.dark), warp_min(s.least), warp_max(s.bright), warp_max(s.greatest), warp_sum(s.roughness), warp_sum(s.blocks)};
  if (threadIdx.x % 32 == 0)
    out[0] = s.dark, out[1] = s.least, out[2] = s.bright, out[3] = s.greatest, out[4] = s.roughness, out[5] = s.blocks;
}

// One warp for each row of 2 x 2 blocks.
__global__ void measure_rows(const float* __restrict__ source, double* out, i64 total, int height, int width, float largest) {
  const i64 row = thread_index() / 32;
  if (row >= total) return;
  const int down = height > 1, right = width > 1;
  const float* top = source + (row / (height - down) * height + row % (height - down)) * width;
  const float* bottom = top + down * width;
  Statistics s = {largest, largest, -largest, -largest, 0, 0};
  float roughness = 0;
  int blocks = 0;
  for (int x = threadIdx.x % 32; x < width - right; x += 32) {
    const float a = top[x], b = top[x + right], c = bottom[x], d = bottom[x + right];
    const float detail = fabsf((a - b) - (c - d));
    if (!(detail <= LARGEST)) continue;
    const float top_low = fminf(a, b), top_high = fmaxf(a, b), bottom_low = fminf(c, d), bottom_high = fmaxf(c, d);
    const float low = fminf(top_low, bottom_low), high = fmaxf(top_high, bottom_high);
    s.dark = fminf(s.dark, high), s.least = fminf(s.least, low);
    s.bright = fmaxf(s.bright, low), s.greatest = fmaxf(s.greatest, high);
    roughness += fminf(fabsf(fminf(top_high, bottom_high) - fmaxf(top_low, bottom_low)), 0.5f * detail);
    blocks++;
  }
  s.roughness = roughness, s.blocks = blocks;
  store_warp(s, out + 6 * row);
}

// One warp for each image.
__global__ void merge_rows(const double* __restrict__ rows, double* out, int count, float largest) {
  Statistics s = {largest, largest, -largest, -largest, 0, 0};
  for (int i = threadIdx.x; i < count; i += 32) {
    const double* row = rows + 6 * ((i64)blockIdx.x * count + i);
    s.dark = fminf(s.dark, (float)row[0]), s.least = fminf(s.least, (float)row[1]);
    s.bright = fmaxf(s.bright, (float)row[2]), s.greatest = fmaxf(s.greatest, (float)row[3]);
    s.roughness += row[4], s.blocks += row[5];
  }
  store_warp(s, out + 6 * (i64)blockIdx.x);
}
