// A block counts a run of one image in shared memory, so that few atomics reach the device's memory.
#include "common/common.cuh"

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
