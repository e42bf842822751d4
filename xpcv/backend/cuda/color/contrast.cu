#include "common/common.cuh"

enum Statistic { DARK, MINIMUM, BRIGHT, MAXIMUM, ROUGHNESS, BLOCKS };

// One warp for each row of 2 x 2 blocks.
__global__ void measure_rows(const float* __restrict__ planes, float* out, i64 total, int height, int width, float largest) {
  const i64 row = thread_index() / 32;
  if (row >= total) return;
  const int down = height > 1, right = width > 1;
  const float* top = planes + (row / (height - down) * height + row % (height - down)) * width;
  const float* bottom = top + down * width;
  float dark = largest, minimum = largest, bright = -largest, maximum = -largest, roughness = 0, blocks = 0;
#pragma unroll 4
  for (int x = threadIdx.x % 32; x < width - right; x += 32) {
    const float a = top[x], b = top[x + right], c = bottom[x], d = bottom[x + right];
    const float detail = fabsf((a - b) - (c - d));
    if (!(detail <= LARGEST)) continue;
    const float top_low = fminf(a, b), top_high = fmaxf(a, b), bottom_low = fminf(c, d), bottom_high = fmaxf(c, d);
    const float low = fminf(top_low, bottom_low), high = fmaxf(top_high, bottom_high);
    dark = fminf(dark, high), minimum = fminf(minimum, low);
    bright = fmaxf(bright, low), maximum = fmaxf(maximum, high);
    roughness += fminf(fabsf(fminf(top_high, bottom_high) - fmaxf(top_low, bottom_low)), 0.5f * detail);
    blocks++;
  }
  const float merged[] = {warp_min(dark), warp_min(minimum), warp_max(bright), warp_max(maximum), warp_sum(roughness), warp_sum(blocks)};
#pragma unroll
  for (int i = 0; i < 6; i++)
    if (threadIdx.x % 32 == 0) out[i * total + row] = merged[i];
}

// A block for each image, with a warp for each statistic.
__global__ void merge_rows(const float* __restrict__ rows, float* out, int count, int clump_rows, float clump_spans, float min_signal,
                           double unit_roughness, float noise_span, Values<float, 3> gains) {
  __shared__ float extreme[4], rest[4];
  __shared__ double totals[6];
  const int statistic = threadIdx.y;
  const float* values = rows + ((i64)statistic * gridDim.x + blockIdx.x) * count;
  if (statistic >= ROUGHNESS) {
    double total = 0;
    for (int i = threadIdx.x; i < count; i += 32) total += values[i];
    total = warp_sum(total);
    if (threadIdx.x == 0) totals[statistic] = total;
  } else {
    // Each round finds the next distinct value, and how many rows have it.
    const float sign = statistic < BRIGHT ? -1 : 1;
    float previous = infinity();
    for (int passed = 0; passed <= (statistic == DARK || statistic == BRIGHT ? clump_rows : 0);) {
      float best = -infinity();
      int ties = 0;
#pragma unroll 4
      for (int i = threadIdx.x; i < count; i += 32) {
        const float value = sign * values[i];
        if (value < previous && value >= best) ties = value > best ? 1 : ties + 1, best = value;
      }
      previous = warp_max(best);
      if (threadIdx.x == 0 && passed == 0) extreme[statistic] = sign * previous;
      passed += max(warp_sum(best == previous ? ties : 0), 1);
    }
    if (threadIdx.x == 0) rest[statistic] = sign * previous;
  }
  __syncthreads();
  if (threadIdx.x || threadIdx.y) return;
  const float minimum = totals[BLOCKS] > 0 ? extreme[MINIMUM] : 0, maximum = totals[BLOCKS] > 0 ? extreme[MAXIMUM] : 0;
  const float noise = totals[ROUGHNESS] / (fmax(totals[BLOCKS], 1.) * unit_roughness);
  const bool has_signal = rest[BRIGHT] - rest[DARK] > min_signal * noise;
  const float margin = clump_spans * (rest[BRIGHT] - rest[DARK]);
  const float dark = has_signal && extreme[DARK] < rest[DARK] - margin ? rest[DARK] : extreme[DARK];
  const float bright = has_signal && extreme[BRIGHT] > rest[BRIGHT] + margin ? rest[BRIGHT] : extreme[BRIGHT];
  const float low = dark < bright ? dark : minimum, high = dark < bright ? bright : maximum, span = high - low;
  const float threshold = fmaxf(fmaxf(gains[0] * span, gains[1] * fminf(noise, span / noise_span)), gains[2] * fabsf(high));
  const float fields[] = {low, high, span, noise, minimum, maximum, threshold};
#pragma unroll
  for (int i = 0; i < 7; i++) out[(i64)i * gridDim.x + blockIdx.x] = fields[i];
}
