// Running totals across a block, for kernels that compact a list in order.
#include "common/common.cuh"

// The sum of `value` over the earlier threads of a one-dimensional block, plus `total`, which then grows by the
// sum over all of them. Every thread must call it.
__device__ inline int exclusive_scan(int value, int& total) {
  __shared__ int warp_totals[32];
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  int running = value;
  for (int step = 1; step < 32; step *= 2) {
    const int below = __shfl_up_sync(ALL_LANES, running, step);
    if (lane >= step) running += below;
  }
  if (lane == 31) warp_totals[warp] = running;
  __syncthreads();
  int before = total + running - value;
  for (int other = 0; other < blockDim.x / 32; other++) {
    if (other < warp) before += warp_totals[other];
    total += warp_totals[other];
  }
  __syncthreads();
  return before;
}
