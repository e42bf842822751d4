#include "features/scale_space.cuh"

// Blocks are 32 x 8, and a thread makes the 2 x 2 pixels that one old pixel becomes: both phases down, into shared
// memory, and then both across.
template <int SIZE>
__global__ void double_pixels(const float* __restrict__ planes, float* out, int height, int width, Values<float, SIZE> taps) {
  constexpr int R = SIZE / 2;
  __shared__ float rows[8][2][32 + 2 * R];
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  for (int i = threadIdx.x; i < 32 + 2 * R; i += 32) {
    const float* column = planes + tile.image * height * width + border_index(tile.x + i - R, width, MIRROR);
    float even = 0, odd = 0;
#pragma unroll
    for (int k = 0; k < SIZE; k++) {
      const float value = column[(i64)border_index(y + k - R, height, MIRROR) * width];
      even += taps[k] * value, odd += taps[SIZE - 1 - k] * value;
    }
    rows[threadIdx.y][0][i] = even, rows[threadIdx.y][1][i] = odd;
  }
  __syncthreads();
  if (x >= width || y >= height) return;
  for (int phase = 0; phase < 2; phase++) {
    float2 pair = {0, 0};
#pragma unroll
    for (int k = 0; k < SIZE; k++) {
      const float value = rows[threadIdx.y][phase][threadIdx.x + k];
      pair.x += taps[k] * value, pair.y += taps[SIZE - 1 - k] * value;
    }
    ((float2*)out)[(2 * (tile.image * height + y) + phase) * width + x] = pair;
  }
}

__global__ void decimate_pixels(const float* __restrict__ planes, float* out, i64 total, int height, int width) {
  const i64 index = thread_index();
  if (index >= total) return;
  const int rows = (height + 1) / 2, columns = (width + 1) / 2;
  out[index] = decimated(planes + index / columns / rows * height * width, height, width, 2 * (index % columns), 2 * (index / columns % rows));
}

__global__ void laplacian_pixels(const float* __restrict__ a, const float* __restrict__ b, const float* __restrict__ c,
                                 const float* __restrict__ d, const float* __restrict__ e, Values<float, 5> variances, float* out,
                                 i64 total, int height, int width) {
  const i64 index = thread_index();
  if (index >= total) return;
  const int pixel = index % (height * width);
  const float* layers[5] = {a, b, c, d, e};
#pragma unroll
  for (int i = 0; i < 5; i++) out[i * total + index] = variances[i] * laplacian(layers[i] + index - pixel, height, width, pixel % width, pixel / width);
}
