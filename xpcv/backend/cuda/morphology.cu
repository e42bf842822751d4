#include "common.cuh"

template <class T> __device__ inline T pick(T a, T b, bool greatest) {
  return a != a || (greatest ? a > b : a < b) ? a : b;
}

// A block makes `span` pixels of one row, in two shared lines that reach `margin` further on both sides.
template <class T>
__global__ void disc_extremes(const T* __restrict__ planes, T* out, int height, int width, const int* __restrict__ growth,
                              int rows, int span, int margin, bool greatest) {
  extern __shared__ double room[];
  const Tile tile = find_tile(height, width, 1, span);
  const int first = max(tile.x - margin, 0), length = min(tile.x + span + margin, width) - first;
  const T* image = planes + tile.image * height * width + first;
  T *line = (T*)room, *spare = line + length;
  for (int i = 0; i < rows; i++) {
    const T *above = image + (i64)max(tile.y - i, 0) * width, *below = image + (i64)min(tile.y + i, height - 1) * width;
    for (int x = threadIdx.x; x < length; x += blockDim.x)
      line[x] = i ? pick(line[x], pick(above[x], below[x], greatest), greatest) : above[x];
    const int steps = growth[i];
    if (steps == 0) continue;
    __syncthreads();
    for (int x = threadIdx.x; x < length; x += blockDim.x) {
      T value = line[x];
      for (int other = max(x - steps, 0); other <= min(x + steps, length - 1); other++) value = pick(value, line[other], greatest);
      spare[x] = value;
    }
    T* done = spare;
    spare = line, line = done;
  }
  __syncthreads();
  for (int x = tile.x + threadIdx.x; x < min(tile.x + span, width); x += blockDim.x)
    out[(tile.image * height + tile.y) * width + x] = line[x - first];
}

// One thread for each column. A distance of `height` means that the column has no false pixel.
__global__ void down_columns(const bool* __restrict__ planes, int* down, i64 columns, int height, int width) {
  const i64 column = thread_index(), top = column / width * height * width + column % width;
  if (column >= columns) return;
  int run = height;
  for (int y = 0; y < height; y++) down[top + (i64)y * width] = run = planes[top + (i64)y * width] ? min(run + 1, height) : 0;
  for (int y = height - 2; y >= 0; y--) down[top + (i64)y * width] = run = min(run + 1, down[top + (i64)y * width]);
}

// One thread for each pixel, which looks both ways along its row until no column can be nearer.
__global__ void along_rows(const int* __restrict__ down, float* out, i64 pixels, int height, int width) {
  const i64 pixel = thread_index(), NONE = 0x7fffffffffffffffLL;
  if (pixel >= pixels) return;
  const int x = (int)(pixel % width);
  i64 best = NONE;
  for (int step = 0; (i64)step * step < best && (step <= x || step < width - x); step++) {
    const int rise = min(step <= x ? down[pixel - step] : height, step < width - x ? down[pixel + step] : height);
    if (rise < height) best = min(best, (i64)step * step + (i64)rise * rise);
  }
  out[pixel] = best == NONE ? infinity() : sqrtf((float)best);
}
