#include "common/common.cuh"

template <class T> __device__ inline T pick(T a, T b, bool greatest) {
  return a != a || (greatest ? a > b : a < b) ? a : b;
}

// A block makes `span` of the `width` elements of one row, in two shared lines that radius `margin` further on both sides.
template <class T>
__global__ void disc_extremes(const T* __restrict__ planes, T* out, int height, int width, int channels, const int* __restrict__ growth,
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
      for (int apart = channels; apart <= steps * channels; apart += channels)
        value = pick(value, pick(line[x >= apart ? x - apart : x], line[x + apart < length ? x + apart : x], greatest), greatest);
      spare[x] = value;
    }
    T* done = spare;
    spare = line, line = done;
  }
  __syncthreads();
  for (int x = tile.x + threadIdx.x; x < min(tile.x + span, width); x += blockDim.x)
    out[(tile.image * height + tile.y) * width + x] = line[x - first];
}
