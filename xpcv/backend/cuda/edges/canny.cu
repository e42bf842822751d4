#include "common/tiles.cuh"
#include "edges/thin.cuh"

// Sobel's filter and thinning each need one more pixel all round.
constexpr int THREADS = 256, TILE_ROWS = 16, HALO = 2, ROWS = TILE_ROWS + 2 * HALO, PITCH = THREADS + 4, RUN = 8;

__device__ inline Gradient sobel(const float* p) {
  const float up_left = p[-PITCH - 1], up_right = p[-PITCH + 1], down_left = p[PITCH - 1], down_right = p[PITCH + 1];
  return {0.25f * (p[1] - p[-1]) + 0.125f * ((up_right - up_left) + (down_right - down_left)),
          0.25f * (p[PITCH] - p[-PITCH]) + 0.125f * ((down_left - up_left) + (down_right - up_right))};
}

// Blurs, differentiates, thins and thresholds a tile in shared memory. SIZE - 1, a multiple of 4, bounds the radius.
template <int SIZE>
__global__ void __launch_bounds__(THREADS) threshold_tiles(const float* __restrict__ planes, u8* out, int height, int width,
    Values<float, SIZE> taps, int radius, float low, const float* __restrict__ low_units, float high,
    const float* __restrict__ high_units, float tie, float min_tilt) {
  constexpr int R = SIZE - 1, COLUMNS = THREADS - 2 * R, RUNS = COLUMNS / RUN;
  __shared__ __align__(16) float scratch[ROWS * PITCH], blurred[ROWS * PITCH];
  const Tile tile = find_tile(height, width, TILE_ROWS, COLUMNS - 2 * HALO);
  const Filter<float, R> blur = {taps, radius, 1};
  const int column = threadIdx.x, x = tile.x - HALO + column;
  const i64 origin = tile.image * height * width;
  filter_column<ROWS, PITCH>(planes + origin + border_index(x - R, width, MIRROR), width, tile.y - HALO, height, MIRROR, blur, scratch + column);
  __syncthreads();
#pragma unroll 1
  for (int item = threadIdx.x; item < ROWS * RUNS; item += THREADS) {
    const int at = (item / (2 * RUNS) * 2 + item % 2) * PITCH + item / 2 % RUNS * RUN;
    Run<float, RUN> sums;
    filter_run<R, 1>(scratch + at, blur, sums.items);
    *(Run<float, RUN>*)(blurred + at) = sums;
  }
  __syncthreads();
  float* magnitudes = scratch;
  if (column > 0 && column < COLUMNS - 1) {
#pragma unroll
    for (int row = 1; row < ROWS - 1; row++) {
      const Gradient gradient = sobel(blurred + row * PITCH + column);
      magnitudes[row * PITCH + column] = sqrtf(gradient.x * gradient.x + gradient.y * gradient.y);
    }
  }
  __syncthreads();
  if (column < HALO || column >= COLUMNS - HALO || x >= width) return;
  const float weak = low_units ? low * low_units[tile.image] : low, strong = high_units ? high * high_units[tile.image] : high;
  out += origin + (i64)tile.y * width + x;
#pragma unroll 1
  for (int row = 0; row < min(TILE_ROWS, height - tile.y); row++, out += width) {
    const int i = (row + HALO) * PITCH + column;
    const float magnitude = magnitudes[i];
    const auto at = [&](int right, int down) { return magnitudes[i + down * PITCH + right]; };
    const bool edge = magnitude >= weak && on_ridge(magnitude, sobel(blurred + i), tie, min_tilt, at);
    *out = edge ? 1 + (magnitude >= strong) : 0;
  }
}
