// A block counts a run of one image in shared memory, so that few atomics reach the device's memory.
#include "common/common.cuh"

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
