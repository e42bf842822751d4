#include "common.cuh"

// Each block strides over the points' elements. It first adds them up in `copies` of the sums in shared memory,
// if any fit. Neighbouring points often share a label, so they take different copies.
template <class F>
__global__ void sum_clusters(const F* __restrict__ points, const i64* __restrict__ labels, double* sums, i64 count, int size,
                             int k, int copies) {
  extern __shared__ double partial[];
  const int cells = copies ? k * (size + 1) : 0;
  for (int i = threadIdx.x; i < cells * copies; i += blockDim.x) partial[i] = 0;
  __syncthreads();
  for (i64 element = thread_index(); element < count * size; element += (i64)gridDim.x * blockDim.x) {
    const i64 point = element / size, row = labels[point] * (size + 1);
    const int axis = (int)(element - point * size), copy = (int)point & (copies - 1);
    const auto add = [&](i64 cell, double value) {
      if (copies) atomicAdd(partial + cell * copies + copy, value);
      else atomicAdd(sums + cell, value);
    };
    add(row + axis, points[element]);
    if (axis == 0) add(row + size, 1.0);
  }
  __syncthreads();
  for (int cell = threadIdx.x; cell < cells; cell += blockDim.x) {
    double total = 0;
    for (int copy = 0; copy < copies; copy++) total += partial[cell * copies + copy];
    if (total != 0) atomicAdd(sums + cell, total);
  }
}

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
