#include "color/sums.cuh"

constexpr int BINS = THREADS;

// A block counts a slice of a tile's rows.
template <class T>
__global__ void count_tiles(const T* __restrict__ levels, int height, int width, int tall, int wide, int across, int slices, i64* counts) {
  __shared__ u32 local[BINS];
  const int tile = blockIdx.x / slices, slice = blockIdx.x % slices, first = (i64)tall * slice / slices, last = (i64)tall * (slice + 1) / slices;
  local[threadIdx.x] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < (last - first) * wide; i += THREADS) {
    const int y = border_index(tile / across * tall + first + i / wide, height, MIRROR), x = border_index(tile % across * wide + i % wide, width, MIRROR);
    const float level = levels[(i64)y * width + x];
    if (level == level) atomicAdd(local + (int)level + (level - (int)level >= 0.5f), 1u);
  }
  __syncthreads();
  counts[(i64)blockIdx.x * BINS + threadIdx.x] = local[threadIdx.x];
}

__global__ void clip_counts(const i64* __restrict__ counts, int slices, double clip, bool whole, float* out) {
  __shared__ i64 sums[BINS];
  const int level = threadIdx.x;
  i64 count = 0;
  for (int slice = 0; slice < slices; slice++) count += counts[((i64)blockIdx.x * slices + slice) * BINS + level];
  running_sum(count, sums);
  const i64 area = sums[BINS - 1], share = area * (clip / BINS), limit = share > 1 ? share : 1;
  const i64 running = running_sum(count < limit ? count : limit, sums), excess = area - sums[BINS - 1];
  const int rest = excess % BINS;
  const float value = (float)(running + excess / BINS * (level + 1) + min(level / (BINS / max(rest, 1)) + 1, rest)) * ((BINS - 1.f) / (float)area);
  out[(i64)blockIdx.x * BINS + level] = area == 0 ? level : whole ? rintf(value) : value;
}

struct Between { int first, second; float weight; };
__device__ inline Between tiles_around(int at, int side, int tiles) {
  const int twice = max(2 * at - side, 0), first = twice / (2 * side);
  return {first, min(first + 1, tiles - 1), (float)(twice % (2 * side)) / (2 * side)};
}

template <class T>
__global__ void blend_pixels(const T* __restrict__ levels, int height, int width, const float* __restrict__ curves, int down, int across, int tall, int wide,
                             T* out) {
  const i64 pixel = thread_index();
  if (pixel >= (i64)height * width) return;
  const Between y = tiles_around(pixel / width, tall, down), x = tiles_around(pixel % width, wide, across);
  const auto column = [&](int tile, int level) {
    const float a = curves[(y.first * across + tile) * BINS + level];
    return a + (curves[(y.second * across + tile) * BINS + level] - a) * y.weight;
  };
  const auto blended = [&](int level) { const float left = column(x.first, level); return left + (column(x.second, level) - left) * x.weight; };
  const int below = levels[pixel];
  float value = blended(below);
  if (sizeof(T) > 1) value += (blended(min(below + 1, BINS - 1)) - value) * (levels[pixel] - below);
  put(out + pixel, value);
}
