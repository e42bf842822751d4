#include "common/tiles.cuh"

constexpr int THREADS = 128, TILE_ROWS = 16, PITCH = THREADS + 4, RUN = 8;

// Each thread takes the derivatives of one column of a tile and its margins, and blurs their three products down,
// all in registers. It then blurs runs of 8 across. A negative k asks for the lesser eigenvalue.
template <int SIZE>
__global__ void __launch_bounds__(THREADS) respond_to_corners(const float* __restrict__ planes, float* out, int height, int width,
    const float* __restrict__ unit, Values<float, SIZE> taps, int radius, float k) {
  constexpr int R = SIZE - 1, TILE_WIDTH = THREADS - 2 * R, RUNS = TILE_WIDTH / RUN, TALL = TILE_ROWS + 2 * R;
  __shared__ __align__(16) float rows[3][TILE_ROWS * PITCH];
  const Tile tile = find_tile(height, width, TILE_ROWS, TILE_WIDTH);
  const Filter<float, R> filter{taps, radius, 1.f};
  const float gain = unit && unit[tile.image] > 0 ? 0.125f / unit[tile.image] : 0.125f;

  const int x = border_index(tile.x - R + (int)threadIdx.x, width, MIRROR), top = tile.y - R - 1;
  const int* folded = fold_rows<TALL + 2>(top, height, MIRROR);
  const float* image = planes + tile.image * height * width;
  float left[TALL + 2], right[TALL + 2], dx[TALL], dy[TALL];
  load_column(image + border_index(x - 1, width, MIRROR), width, top, folded, left);
  load_column(image + border_index(x + 1, width, MIRROR), width, top, folded, right);
#pragma unroll
  for (int i = 0; i < TALL + 2; i++) {
    const float step = right[i] - left[i];
    right[i] += left[i], left[i] = step;
  }
#pragma unroll
  for (int i = 0; i < TALL; i++) dx[i] = (2 * left[i + 1] + (left[i] + left[i + 2])) * gain;
  load_column(image + x, width, top, folded, left);
#pragma unroll
  for (int i = 0; i < TALL; i++) dy[i] = ((2 * left[i + 2] + right[i + 2]) - (2 * left[i] + right[i])) * gain;
  if (folded) {
#pragma unroll
    for (int i = 0; i < TALL; i++) dy[i] = folded[i + 2] < folded[i] ? -dy[i] : dy[i];  // mirrored rows run backward
  }
#pragma unroll
  for (int part = 0; part < 3; part++) {
    float products[TALL], sums[TILE_ROWS];
#pragma unroll
    for (int i = 0; i < TALL; i++) products[i] = (part < 2 ? dx[i] : dy[i]) * (part > 0 ? dy[i] : dx[i]);
    weigh<R, 1>(products, filter, sums);
#pragma unroll
    for (int i = 0; i < TILE_ROWS; i++) rows[part][i * PITCH + threadIdx.x] = sums[i];
  }
  __syncthreads();

#pragma unroll 1
  for (int item = threadIdx.x; item < TILE_ROWS * RUNS; item += THREADS) {
    const int y = item / (2 * RUNS) * 2 + item % 2, first = item / 2 % RUNS * RUN;
    if (tile.y + y >= height || tile.x + first >= width) continue;
    float xx[RUN], xy[RUN], yy[RUN];
    filter_run<R, 1>(rows[0] + y * PITCH + first, filter, xx);
    filter_run<R, 1>(rows[1] + y * PITCH + first, filter, xy);
    filter_run<R, 1>(rows[2] + y * PITCH + first, filter, yy);
    if (k < 0) {
#pragma unroll
      for (int i = 0; i < RUN; i++) xx[i] = 0.5f * (xx[i] + yy[i]) - sqrtf(0.25f * (xx[i] - yy[i]) * (xx[i] - yy[i]) + xy[i] * xy[i]);
    } else {
#pragma unroll
      for (int i = 0; i < RUN; i++) xx[i] = xx[i] * yy[i] - xy[i] * xy[i] - k * (xx[i] + yy[i]) * (xx[i] + yy[i]);
    }
    store_run(out + (tile.image * height + tile.y + y) * width + tile.x + first, xx, width - tile.x - first);
  }
}
