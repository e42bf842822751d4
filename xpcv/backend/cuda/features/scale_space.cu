#include "common/common.cuh"

// One thread makes the 2 x 2 pixels that one old pixel becomes.
__global__ void double_pixels(const float* __restrict__ planes, float* out, i64 total, int height, int width,
                              const float* __restrict__ taps, int radius) {
  const i64 index = thread_index();
  if (index >= total) return;
  const i64 row = index / width;
  const int x = index - row * width, y = row % height;
  float sums[4] = {0, 0, 0, 0};
  for (int i = -radius; i <= radius; i++) {
    const float* line = planes + (row - y + border_index(y + i, height, MIRROR)) * width;
    float even = 0, odd = 0;
    for (int j = -radius; j <= radius; j++) {
      const float value = line[border_index(x + j, width, MIRROR)];
      even += taps[radius + j] * value, odd += taps[radius - j] * value;
    }
    const float upper = taps[radius + i], lower = taps[radius - i];
    sums[0] += upper * even, sums[1] += upper * odd, sums[2] += lower * even, sums[3] += lower * odd;
  }
  for (int i = 0; i < 4; i++) out[(2 * row + i / 2) * 2 * width + 2 * x + i % 2] = sums[i];
}



template <class Read> __device__ inline float halfway(Read at, int i, int size) {
  if (size % 2) return at(i);
  return 0.5625f * (at(i) + at(i + 1)) - 0.0625f * (at(border_index(i - 1, size, MIRROR)) + at(border_index(i + 2, size, MIRROR)));
}

__global__ void decimate_pixels(const float* __restrict__ planes, float* out, i64 total, int height, int width) {
  const i64 index = thread_index();
  if (index >= total) return;
  const int rows = (height + 1) / 2, columns = (width + 1) / 2, y = index / columns % rows;
  const float* image = planes + index / columns / rows * height * width;
  auto down = [&](int x) { return halfway([&](int row) { return image[(i64)row * width + x]; }, 2 * y, height); };
  out[index] = halfway(down, 2 * (int)(index % columns), width);
}
