#include "common/common.cuh"

// Weighted sums down the columns, or along the rows, of images whose rows hold `given` elements. Blocks are
// 32 x 8 elements of the result, which has `rows` rows of `span`.
template <class T, class U, class F>
__global__ void weigh_axis(const T* __restrict__ values, U* out, int height, int given, int rows, int span, int channels, bool down,
                           const int* __restrict__ indices, const F* __restrict__ weights, int taps) {
  const Tile tile = find_tile(rows, span, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= span || y >= rows) return;
  const i64 first = (i64)(down ? y : x / channels) * taps, step = down ? given : channels;
  const T* source = values + tile.image * height * given + (down ? x : (i64)y * given + x % channels);
  F sum = 0;
  for (int tap = 0; tap < taps; tap++) sum += weights[first + tap] * source[indices[first + tap] * step];
  put(out + (tile.image * rows + y) * span + x, sum);
}

// Both axes at once, for few taps: the repeated reads hit the L1 cache, and nothing is stored in between.
template <class T, class U, class F>
__global__ void weigh_windows(const T* __restrict__ stack, U* out, int height, int given, int rows, int span, int channels,
                              const int* __restrict__ row_indices, const F* __restrict__ row_weights, int row_taps,
                              const int* __restrict__ column_indices, const F* __restrict__ column_weights, int column_taps) {
  const Tile tile = find_tile(rows, span, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= span || y >= rows) return;
  const T* image = stack + tile.image * height * given + x % channels;
  const i64 first_column = (i64)(x / channels) * column_taps, first_row = (i64)y * row_taps;
  F sum = 0;
  for (int j = 0; j < row_taps; j++) {
    const T* row = image + (i64)row_indices[first_row + j] * given;
    F along = 0;
    for (int i = 0; i < column_taps; i++) along += column_weights[first_column + i] * row[column_indices[first_column + i] * channels];
    sum += row_weights[first_row + j] * along;
  }
  put(out + (tile.image * rows + y) * span + x, sum);
}
