#include "common/tiles.cuh"

constexpr int THREADS = 256, TILE_ROWS = 16, PITCH = THREADS + 4, RUN = 8;

// For symmetric or antisymmetric taps, SIZE - 1 at most on each side. Each thread filters one column of a tile
// and its margins, and then runs of 8 elements of its rows.
template <class In, class Out, class F, int SIZE, int CHANNELS>
__global__ void __launch_bounds__(THREADS) correlate_tiles(const In* __restrict__ stack, Out* out, int height, int width,
    Values<F, SIZE> taps_y, int radius_y, F sign_y, Values<F, SIZE> taps_x, int radius_x, F sign_x, int border) {
  constexpr int R = SIZE - 1, MARGIN = (R * CHANNELS + 3) / 4 * 4, TILE_SPAN = THREADS - 2 * MARGIN, RUNS = TILE_SPAN / RUN;
  __shared__ __align__(16) F rows[TILE_ROWS * PITCH];
  const int span = width * CHANNELS;
  const Tile tile = find_tile(height, span, TILE_ROWS, TILE_SPAN);
  const In* column = stack + tile.image * height * span + fold_element(tile.x - MARGIN + (int)threadIdx.x, width, CHANNELS, border);
  filter_column<TILE_ROWS, PITCH>(column, span, tile.y, height, border, Filter<F, R>{taps_y, radius_y, sign_y}, rows + threadIdx.x);
  __syncthreads();
#pragma unroll 1
  for (int item = threadIdx.x; item < TILE_ROWS * RUNS; item += THREADS) {
    const int y = item / (2 * RUNS) * 2 + item % 2, x = item / 2 % RUNS * RUN;
    if (tile.y + y >= height || tile.x + x >= span) continue;
    F sums[RUN];
    filter_run<MARGIN, CHANNELS>(rows + y * PITCH + x, Filter<F, R>{taps_x, radius_x, sign_x}, sums);
    store_run(out + (tile.image * height + tile.y + y) * span + tile.x + x, sums, span - tile.x - x);
  }
}

// Pairs opposite taps as the op does, so that a flat image has exactly no derivative.
template <class F> __device__ inline F weigh_pair(F near_tap, F far_tap, F near, F far) {
  if (near_tap == far_tap) return near_tap * (near + far);
  if (near_tap == -far_tap) return near_tap * (near - far);
  return near_tap * near + far_tap * far;
}

// One pass with any taps, along an axis of `size` whose neighbours lie `step` apart. The repeated reads hit the L1 cache.
template <class In, class Out, class F>
__global__ void correlate_axis(const In* __restrict__ stack, Out* out, i64 total, int size, i64 step, const F* __restrict__ taps,
                               int count, int border) {
  const i64 index = thread_index();
  if (index >= total) return;
  const int position = index / step % size, first = position - count / 2;
  const In* line = stack + (index - position * step);
  const auto sum_over = [&](auto at) {
    F sum = count % 2 ? taps[count / 2] * at(count / 2) : 0;
    for (int k = 0; k < count / 2; k++) sum += weigh_pair(taps[k], taps[count - 1 - k], at(k), at(count - 1 - k));
    return sum;
  };
  put(out + index, first >= 0 && first + count <= size ? sum_over([&](int k) { return (F)line[(first + k) * step]; })
                                                       : sum_over([&](int k) { return (F)line[border_index(first + k, size, border) * step]; }));
}
