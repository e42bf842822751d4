// A block counts a run of one image in shared memory, so that few atomics reach the device's memory.
#include "common.cuh"

// With `table` entries of shared memory the image is one patch. With none, patches spread the atomics thinly.
template <class In>
__global__ void count_runs(const In* __restrict__ source, const double* __restrict__ ranges, i64* counts, int height, int width,
                           int channels, int bins, int patch_height, int patch_width, int run, int table) {
  extern __shared__ double room[];
  u32* local = (u32*)room;
  const Tile tile = find_tile(1, height * width, 1, run);
  const int down = (height - 1) / patch_height + 1, across = (width - 1) / patch_width + 1;
  u64* own = (u64*)counts + tile.image * down * across * channels * bins;
  const double low = ranges ? ranges[2 * tile.image] : 0, high = ranges ? ranges[2 * tile.image + 1] : 0;
  for (int i = threadIdx.x; i < table; i += blockDim.x) local[i] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < min(run, height * width - tile.x); i += blockDim.x) {
    const int pixel = tile.x + i, cell = table ? 0 : pixel / width / patch_height * across + pixel % width / patch_width;
    for (int channel = 0; channel < channels; channel++) {
      const In value = source[(tile.image * height * width + pixel) * channels + channel];
      // Only float64 puts a value at a bin's edge on the same side as the other back ends do.
      if (ranges && !(value >= low && value <= high)) continue;
      const int level = ranges ? (int)fmin(fmax((value - low) * bins / (high - low), 0.), bins - 1.) : (int)value;
      if (table) atomicAdd(local + channel * bins + level, 1u);
      else atomicAdd(own + ((i64)cell * channels + channel) * bins + level, 1ull);
    }
  }
  __syncthreads();
  for (int i = threadIdx.x; i < table; i += blockDim.x)
    if (local[i]) atomicAdd(own + i, (u64)local[i]);
}

// Shared memory holds each bin's count and the sum of its places' low bits, which a run cannot overflow.
__global__ void total_runs(const float* __restrict__ planes, const float* __restrict__ frames, i64* totals, int pixels, int bins,
                           int shift, int run) {
  extern __shared__ double room[];
  u32* local = (u32*)room;
  const Tile tile = find_tile(1, pixels, 1, run);
  const float low = frames[3 * tile.image], lead = frames[3 * tile.image + 1], scale = frames[3 * tile.image + 2];
  for (int i = threadIdx.x; i < 2 * bins; i += blockDim.x) local[i] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < min(run, pixels - tile.x); i += blockDim.x) {
    const float value = planes[tile.image * pixels + tile.x + i];
    if (!(fabsf(value) <= LARGEST)) continue;
    const u32 place = (u32)fminf(fmaxf((value - low + lead) * scale, 0.f), (float)((bins << shift) - 1));
    atomicAdd(local + (place >> shift), 1u);
    atomicAdd(local + bins + (place >> shift), place & (1u << shift) - 1);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < bins; i += blockDim.x) {
    if (local[i] == 0) continue;
    u64* own = (u64*)totals + 2 * (tile.image * bins + i);
    atomicAdd(own, (u64)local[i]);
    atomicAdd(own + 1, ((u64)local[i] * i << shift) + local[bins + i]);
  }
}
