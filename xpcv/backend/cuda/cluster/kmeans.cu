#include "common/common.cuh"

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
