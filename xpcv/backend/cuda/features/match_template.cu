#include "common/common.cuh"

constexpr int BAND = 32, STRETCH = 256;  // the rows that a thread slides down, and the columns that a warp slides across

// A pixel capped by its image's levels, less their middle. A missing one is 0.
template <class F> __device__ inline double centered(F pixel, const double* levels) {
  return pixel - pixel == 0 ? fmin(fmax((double)pixel, levels[0]), levels[1]) - (levels[0] + levels[1]) / 2 : 0.0;
}

// Fills the FFT's input, which has `rows` and `columns`. Blocks are 32 x 8.
template <class F>
__global__ void center_pixels(const F* __restrict__ planes, const double* __restrict__ levels, double* out, int height,
                              int width, int rows, int columns) {
  const Tile tile = find_tile(rows, columns, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= columns || y >= rows) return;
  out[(tile.image * rows + y) * columns + x] =
      x < width && y < height ? centered(planes[(tile.image * height + y) * width + x], levels + 3 * tile.image) : 0.0;
}

// For each row of windows, three rows of sums down the columns: of values, of squares, and of missing pixels.
// The sums are float64 because a window's variance is a small difference of them. Blocks are 128 x 1.
template <class F>
__global__ void sum_down(const F* __restrict__ planes, const double* __restrict__ levels, double* out, int height,
                         int width, int tall) {
  const int rows = height - tall + 1;
  const Tile tile = find_tile(rows, width, BAND, 128);
  const int x = tile.x + threadIdx.x;
  if (x >= width) return;
  const F* column = planes + tile.image * height * width + x;
  double linear = 0, squares = 0;
  int missing = 0;
  const auto add = [&](i64 y, int sign) {
    const F pixel = column[y * width];
    const double value = centered(pixel, levels + 3 * tile.image);
    linear += sign * value, squares += sign * value * value, missing += pixel - pixel == 0 ? 0 : sign;
  };
  for (int y = tile.y; y < tile.y + tall - 1; y++) add(y, 1);
  for (int y = tile.y; y < min(tile.y + BAND, rows); y++) {
    add(y + tall - 1, 1);
    double* sums = out + (tile.image * rows + y) * 3 * width + x;
    sums[0] = linear, sums[width] = squares, sums[2 * (i64)width] = missing;
    add(y, -1);
  }
}

// A warp slides along a stretch of one row, 32 windows at a time, and scales their products. Blocks are 32 x 8.
template <class F>
__global__ void scale_products(const double* __restrict__ sums, const double* __restrict__ products,
                               const double* __restrict__ levels, F* out, int height, int width, int tall, int wide,
                               int product_rows, int product_columns) {
  const int rows = height - tall + 1, columns = width - wide + 1, lane = threadIdx.x;
  const Tile tile = find_tile(rows, columns, 8, STRETCH);
  const int y = tile.y + threadIdx.y;
  if (y >= rows) return;
  const double* line = sums + (tile.image * rows + y) * 3 * width;
  const double size = (double)tall * wide, least = size * levels[3 * tile.image + 2];
  double before[3];  // the next window's sums, without its last column
#pragma unroll
  for (int i = 0; i < 3; i++) {
    before[i] = 0;
    for (int x = tile.x + lane; x < tile.x + wide - 1; x += 32) before[i] += line[(i64)i * width + x];
    before[i] = warp_sum(before[i]);
  }
  for (int first = tile.x; first < min(tile.x + STRETCH, columns); first += 32) {
    const int x = min(first + lane, columns - 1);
    double window[3];
#pragma unroll
    for (int i = 0; i < 3; i++) {
      const double leaving = line[(i64)i * width + x];
      double change = line[(i64)i * width + x + wide - 1] - leaving;
      for (int step = 1; step < 32; step *= 2) {
        const double earlier = __shfl_up_sync(ALL_LANES, change, step);
        if (lane >= step) change += earlier;
      }
      window[i] = before[i] + change + leaving;
      before[i] += __shfl_sync(ALL_LANES, change, 31);
    }
    if (first + lane >= columns) continue;
    const double spread = window[1] - window[0] * window[0] / size;
    const F score = (F)products[(tile.image * product_rows + y) * product_columns + x] / sqrt((F)spread);
    out[(tile.image * rows + y) * columns + x] =
        window[2] > 0.5 ? (F)not_a_number() : spread <= least ? 0 : score > 1 ? 1 : score < -1 ? -1 : score;
  }
}
