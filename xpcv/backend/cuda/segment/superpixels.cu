#include "common/common.cuh"

// Blocks are 32 x 8. A warp adds up the pixels that chose the same centre before it touches the sums.
__global__ void assign_pixels(const float* __restrict__ colors, const float* __restrict__ centers, int* labels, double* sums,
                              int channels, int height, int width, int rows, int columns, float weight) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int lane = threadIdx.x, x = min(tile.x + lane, width - 1), y = tile.y + threadIdx.y, size = channels + 2;
  if (y >= height) return;
  const i64 plane = (i64)height * width, first = tile.image * rows * columns;
  const float* own = colors + tile.image * channels * plane + (i64)y * width + x;
  const int row = (int)((i64)y * rows / height), column = (int)((i64)x * columns / width);
  float best = infinity();
  int owner = 0;
  for (int down = max(row - 1, 0); down <= min(row + 1, rows - 1); down++)
    for (int across = max(column - 1, 0); across <= min(column + 1, columns - 1); across++) {
      const float* center = centers + (first + down * columns + across) * size;
      const float dx = x - center[channels], dy = y - center[channels + 1];
      float gap = (dx * dx + dy * dy) * weight;
      for (int channel = 0; channel < channels; channel++) {
        const float step = own[channel * plane] - center[channel];
        gap += step * step;
      }
      if (gap < best) best = gap, owner = down * columns + across;
    }
  bool waiting = tile.x + lane < width;
  if (waiting) labels[tile.image * plane + (i64)y * width + x] = owner + 1;
  while (const u32 left = __ballot_sync(ALL_LANES, waiting)) {
    const int served = __shfl_sync(ALL_LANES, owner, __ffs(left) - 1);
    const bool chosen = waiting && owner == served;
    const int members = __popc(__ballot_sync(ALL_LANES, chosen));
    double* target = sums + (first + served) * (size + 1);
    for (int axis = 0; axis <= channels; axis++) {
      const float total = warp_sum(!chosen ? 0.f : axis < channels ? own[axis * plane] : (float)lane);
      if (lane == 0) atomicAdd(target + axis, total + (axis < channels ? 0.0 : (double)tile.x * members));
    }
    if (lane == 0) atomicAdd(target + channels + 1, (double)y * members), atomicAdd(target + size, (double)members);
    waiting = waiting && !chosen;
  }
}
