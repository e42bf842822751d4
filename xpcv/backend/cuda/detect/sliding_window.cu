#include "common/common.cuh"

constexpr int RUN = 8;

// A warp scores RUN neighbouring windows with one filter, a lane for each channel, so every read is one line.
__global__ void score_runs(const float* __restrict__ plane, const float* __restrict__ filters, float* out, i64 total,
                           int width, int count, int filter_height, int filter_width, int rows, int columns) {
  const i64 warp = thread_index() / 32;
  if (warp >= total) return;
  const int runs = (columns + RUN - 1) / RUN, lane = threadIdx.x % 32;
  const int filter = warp % count, left = warp / count % runs * RUN, top = warp / count / runs;
  const float* weights = filters + (i64)filter * filter_height * filter_width * 32 + lane;
  float sums[RUN], cells[RUN];
#pragma unroll
  for (int i = 0; i < RUN; i++) sums[i] = 0;
  for (int y = 0; y < filter_height; y++) {
    const float* line = plane + (i64)(top + y) * width * 32 + lane;
#pragma unroll
    for (int i = 1; i < RUN; i++) cells[i] = line[min(left + i - 1, width - 1) * 32];
    for (int x = 0; x < filter_width; x++, weights += 32) {
#pragma unroll
      for (int i = 1; i < RUN; i++) cells[i - 1] = cells[i];
      cells[RUN - 1] = line[min(left + x + RUN - 1, width - 1) * 32];
#pragma unroll
      for (int i = 0; i < RUN; i++) sums[i] += cells[i] * *weights;
    }
  }
#pragma unroll
  for (int i = 0; i < RUN; i++) {
    const float score = warp_sum(sums[i]);
    if (lane == i && left + i < columns) out[((i64)filter * rows + top) * columns + left + i] = score;
  }
}

__global__ void place_each_part(const float* __restrict__ scores, const i64* __restrict__ anchors, const float* __restrict__ gains,
                                float* out, i64 total, int height, int width, int rows, int columns, int shifts) {
  const i64 index = thread_index();
  if (index >= total) return;
  const int part = index / columns / rows, y = index / columns % rows, x = index % columns;
  const float* corner = scores + ((i64)part * height + 2 * y + anchors[2 * part + 1]) * width + 2 * x + anchors[2 * part];
  const float *across = gains + 2 * part * shifts, *down = across + shifts;
  float best = -LARGEST;
  for (int j = 0; j < shifts; j++, corner += width) {
    float row = -LARGEST;
    for (int i = 0; i < shifts; i++) row = fmaxf(row, corner[i] + across[i]);
    best = fmaxf(best, row + down[j]);
  }
  out[index] = best;
}
