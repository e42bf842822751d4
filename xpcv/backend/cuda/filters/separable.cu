#include "common/common.cuh"

// A row of a stack is one run of width * channels elements, with neighbours `channels` apart.
constexpr int TILE_SPAN = 128, TILE_ROWS = 16, ROWS_PER_THREAD = 4;

// Pairs opposite taps as the op does, so that a flat image has exactly no derivative.
template <class F> __device__ inline F weigh_pair(F near_tap, F far_tap, F near, F far) {
  if (near_tap == far_tap) return near_tap * (near + far);
  if (near_tap == -far_tap) return near_tap * (near - far);
  return near_tap * near + far_tap * far;
}

__device__ inline int fold_element(int element, int width, int channels, int border) {
  if (element >= 0 && element < width * channels) return element;
  const int x = (element >= 0 ? element : element - channels + 1) / channels;
  return border_index(x, width, border) * channels + element - x * channels;
}

// Filters down into shared memory, then across. Blocks are 64 x 4; shared memory holds TILE_ROWS rows of
// TILE_SPAN + (count_x - 1) * channels values of F. The repeated reads down a column hit the L1 cache.
template <class In, class Out, class F>
__global__ void correlate_tiles(const In* __restrict__ source, Out* out, int height, int width, int channels,
                                const F* __restrict__ taps_y, int count_y, const F* __restrict__ taps_x,
                                int count_x, int border) {
  extern __shared__ double storage[];
  F* rows = (F*)storage;
  const int span = width * channels, pitch = TILE_SPAN + (count_x - 1) * channels;
  const Tile tile = find_tile(height, span, TILE_ROWS, TILE_SPAN);
  const In* image = source + tile.image * height * span;
  const int row = threadIdx.y * ROWS_PER_THREAD, top = tile.y + row - count_y / 2;
  const bool inside = top >= 0 && top + ROWS_PER_THREAD + count_y - 1 <= height;
  const int used = tile.y + row < height ? min(TILE_SPAN, span - tile.x) + pitch - TILE_SPAN : 0;

  for (int i = threadIdx.x; i < used; i += blockDim.x) {
    const In* column = image + fold_element(tile.x + i - count_x / 2 * channels, width, channels, border);
    auto at = [&](int y) { return (F)column[(i64)(inside ? top + y : border_index(top + y, height, border)) * span]; };
    // Two windows slide toward each other, so that each step loads two values for all of the thread's rows.
    F sums[ROWS_PER_THREAD], near[ROWS_PER_THREAD], far[ROWS_PER_THREAD];
#pragma unroll
    for (int r = 0; r < ROWS_PER_THREAD; r++) sums[r] = 0, near[r] = at(r), far[r] = at(r + count_y - 1);
    for (int k = 0; k < count_y / 2; k++) {
      const F near_tap = taps_y[k], far_tap = taps_y[count_y - 1 - k];
#pragma unroll
      for (int r = 0; r < ROWS_PER_THREAD; r++) sums[r] += weigh_pair(near_tap, far_tap, near[r], far[r]);
#pragma unroll
      for (int r = 1; r < ROWS_PER_THREAD; r++)
        near[r - 1] = near[r], far[ROWS_PER_THREAD - r] = far[ROWS_PER_THREAD - r - 1];
      near[ROWS_PER_THREAD - 1] = at(k + ROWS_PER_THREAD), far[0] = at(count_y - 2 - k);
    }
#pragma unroll
    for (int r = 0; r < ROWS_PER_THREAD; r++)
      rows[(row + r) * pitch + i] = count_y % 2 ? sums[r] + taps_y[count_y / 2] * near[r] : sums[r];
  }
  __syncthreads();

  for (int i = threadIdx.x; used && i < TILE_SPAN && tile.x + i < span; i += blockDim.x) {
    const F* first = rows + row * pitch + i;
    F sums[ROWS_PER_THREAD];
#pragma unroll
    for (int r = 0; r < ROWS_PER_THREAD; r++)
      sums[r] = count_x % 2 ? taps_x[count_x / 2] * first[r * pitch + count_x / 2 * channels] : 0;
    for (int k = 0; k < count_x / 2; k++) {
      const F near_tap = taps_x[k], far_tap = taps_x[count_x - 1 - k];
      const F *near = first + k * channels, *far = first + (count_x - 1 - k) * channels;
#pragma unroll
      for (int r = 0; r < ROWS_PER_THREAD; r++) sums[r] += weigh_pair(near_tap, far_tap, near[r * pitch], far[r * pitch]);
    }
#pragma unroll
    for (int r = 0; r < ROWS_PER_THREAD; r++)
      if (tile.y + row + r < height) put(out + (tile.image * height + tile.y + row + r) * span + tile.x + i, sums[r]);
  }
}

// The pass across, for taps too long for a tile.
template <class Out, class F>
__global__ void correlate_across(const F* __restrict__ source, Out* out, i64 total, int width, int channels,
                                 const F* __restrict__ taps, int count, int border) {
  const i64 index = thread_index();
  if (index >= total) return;
  const int element = index % (width * channels);
  const F* row = source + (index - element);
  auto at = [&](int k) { return row[fold_element(element + (k - count / 2) * channels, width, channels, border)]; };
  F sum = count % 2 ? taps[count / 2] * at(count / 2) : 0;
  for (int k = 0; k < count / 2; k++) sum += weigh_pair(taps[k], taps[count - 1 - k], at(k), at(count - 1 - k));
  put(out + index, sum);
}
