#include "common/common.cuh"

constexpr int THREADS = 256;

// The sum of the values of this thread and those before it. `sums` then holds them all, until the next call.
__device__ inline i64 running_sum(i64 value, i64* sums) {
  for (int step = 1;; step *= 2) {
    __syncthreads();
    sums[threadIdx.x] = value;
    __syncthreads();
    if (step == THREADS) return value;
    if (threadIdx.x >= step) value += sums[threadIdx.x - step];
  }
}
