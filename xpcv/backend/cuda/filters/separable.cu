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

// Any taps on the values `at(k)`. Opposite taps are paired as in the op, so that a flat image has exactly no derivative.
template <class F, class At> __device__ inline F weigh_any(const F* __restrict__ taps, int count, At at) {
  F sum = count % 2 ? taps[count / 2] * at(count / 2) : 0;
  for (int k = 0; k < count / 2; k++) {
    const F near_tap = taps[k], far_tap = taps[count - 1 - k], near = at(k), far = at(count - 1 - k);
    sum += near_tap == -far_tap ? near_tap * (near - far) : near_tap * near + far_tap * far;
  }
  return sum;
}

// A thread for each element, which reads its whole window: a small one, or one along a single axis. The
// repeated reads hit the L1 cache.
template <class In, class Out, class F>
__global__ void correlate_windows(const In* __restrict__ stack, Out* out, i64 total, int height, int width, int channels,
                                  const F* __restrict__ taps_y, int count_y, const F* __restrict__ taps_x, int count_x, int border) {
  const i64 index = thread_index();
  if (index >= total) return;
  const i64 span = (i64)width * channels, row = index / span;
  const int x = (index - row * span) / channels, y = row % height;
  put(out + index, weigh_any(taps_x, count_x, [&](int i) {
    const In* column = stack + index + (i64)(border_index(x + i - count_x / 2, width, border) - x) * channels - y * span;
    return weigh_any(taps_y, count_y, [&](int j) { return (F)column[border_index(y + j - count_y / 2, height, border) * span]; });
  }));
}
