#include "common/common.cuh"

// One thread for each pixel of the warped image. Positions outside the bounds have no value.
template <class T>
__global__ void splat_pixels(const T* __restrict__ values, int rows, int columns, int channels, const double* __restrict__ backward, bool shared,
                             T* sums, int height, int width, int border, Values<double, 4> bounds) {
  const Tile tile = find_tile(rows, columns, 8, 32);
  const int column = tile.x + threadIdx.x, row = tile.y + threadIdx.y;
  if (column >= columns || row >= rows) return;
  const double* m = backward + (shared ? 0 : 9 * tile.image);
  const double scale = 1 / (m[6] * column + m[7] * row + m[8]);
  const double x = (m[0] * column + m[1] * row + m[2]) * scale, y = (m[3] * column + m[4] * row + m[5]) * scale;
  if (!(x >= bounds[0] && y >= bounds[1] && x < bounds[2] && y < bounds[3])) return;
  const int i = (int)floor(x), j = (int)floor(y);
  const T u = (T)(x - i), v = (T)(y - j);
  const T* own = values + ((tile.image * rows + row) * columns + column) * channels;
  for (int corner = 0; corner < 4; corner++) {
    const T weight = (corner & 1 ? u : 1 - u) * (corner & 2 ? v : 1 - v);
    T* target = sums + ((tile.image * height + border_index(j + corner / 2, height, border)) * width + border_index(i + corner % 2, width, border)) * channels;
    for (int channel = 0; channel < channels; channel++) atomicAdd(target + channel, weight * own[channel]);
  }
}
