// Pixels of the scale space, for its own kernels and for those that search it.
#include "common/common.cuh"

enum OctaveColumn { START, HEIGHT, WIDTH, STEP, ORIGIN_X, ORIGIN_Y, OCTAVE_COLUMNS };  // of `octave_table`
constexpr int LAYERS = 3;

template <class Read> __device__ inline float halfway(Read at, int i, int size) {
  if (size % 2) return at(i);
  return 0.5625f * (at(i) + at(i + 1)) - 0.0625f * (at(border_index(i - 1, size, MIRROR)) + at(border_index(i + 2, size, MIRROR)));
}

// The op decimate_planes, at the even pixel (x, y).
__device__ inline float decimated(const float* image, int height, int width, int x, int y) {
  return halfway([&](int column) { return halfway([&](int row) { return image[(i64)row * width + column]; }, y, height); }, x, width);
}

__device__ inline float laplacian(const float* image, int height, int width, int x, int y) {
  auto at = [&](int column, int row) { return image[(i64)border_index(row, height, MIRROR) * width + border_index(column, width, MIRROR)]; };
  return (at(x, y - 1) + at(x, y + 1) - 2 * at(x, y)) + (at(x - 1, y) + at(x + 1, y) - 2 * at(x, y));
}
