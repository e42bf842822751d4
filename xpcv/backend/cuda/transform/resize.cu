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
