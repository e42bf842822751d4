#include "common/common.cuh"

// One warp for each centre and each four columns of the result, of which the last is the weight.
// `axes` holds the points axis by axis.
template <class F>
__global__ void sum_windows(const F* __restrict__ centers, const F* __restrict__ axes, const F* __restrict__ weights, F* out,
                            i64 windows, i64 count, int size) {
  const int parts = size / 4 + 1, lane = threadIdx.x % 32;
  const i64 warp = thread_index() / 32, index = warp / parts;
  if (index >= windows) return;
  const int first = (int)(warp % parts) * 4;
  const F* own = centers + index * size;
  F sums[4] = {};
  for (i64 point = lane; point < count; point += 32) {
    F gap = 0;
    for (int axis = 0; axis < size && gap <= 1; axis++) {
      const F step = axes[axis * count + point] - own[axis];
      gap += step * step;
    }
    if (gap > 1) continue;
#pragma unroll
    for (int i = 0; i < 4; i++) sums[i] += weights[point] * (first + i < size ? axes[(first + i) * count + point] - own[first + i] : 1);
  }
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const F total = warp_sum(sums[i]);
    if (lane == 0 && first + i <= size) out[index * (size + 1) + first + i] = total;
  }
}
