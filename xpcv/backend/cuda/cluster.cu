#include "common.cuh"

// Each block strides over the points' elements. If `staged`, it adds them up in shared memory first.
template <class F>
__global__ void sum_clusters(const F* __restrict__ points, const i64* __restrict__ labels, double* sums, i64 count, int size,
                             int k, bool staged) {
  extern __shared__ double partial[];
  double* target = staged ? partial : sums;
  const int cells = staged ? k * (size + 1) : 0;
  for (int cell = threadIdx.x; cell < cells; cell += blockDim.x) partial[cell] = 0;
  __syncthreads();
  for (i64 element = thread_index(); element < count * size; element += (i64)gridDim.x * blockDim.x) {
    const i64 point = element / size;
    const int axis = (int)(element - point * size);
    double* row = target + labels[point] * (size + 1);
    atomicAdd(row + axis, (double)points[element]);
    if (axis == 0) atomicAdd(row + size, 1.0);
  }
  __syncthreads();
  for (int cell = threadIdx.x; cell < cells; cell += blockDim.x)
    if (partial[cell] != 0) atomicAdd(sums + cell, partial[cell]);
}
