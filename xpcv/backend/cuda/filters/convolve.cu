#include "common/common.cuh"

// Blocks are 32 x 8 elements of the result.
template <class F>
__global__ void correlate_windows(const F* __restrict__ source, F* out, int height, int width, int channels, int rows, int columns,
                                  const F* __restrict__ weights) {
  const int span = (width - columns + 1) * channels, out_height = height - rows + 1;
  const Tile tile = find_tile(out_height, span, 8, 32);
  const int left = tile.x + threadIdx.x, top = tile.y + threadIdx.y;
  if (left >= span || top >= out_height) return;
  const F* line = source + (tile.image * height + top) * width * channels + left;
  F sum = 0;
  for (int y = 0; y < rows; y++, line += width * channels)
    for (int x = 0; x < columns; x++) sum += weights[y * columns + x] * line[x * channels];
  out[(tile.image * out_height + top) * span + left] = sum;
}
