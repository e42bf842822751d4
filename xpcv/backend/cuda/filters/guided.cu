#include "common/common.cuh"

// `share` values have one value of the guide.
template <class T>
__global__ void fit_each(const T* __restrict__ lead, const T* __restrict__ squares, const T* __restrict__ values, const T* __restrict__ products,
                         const T* __restrict__ least, i64 size, int share, T* slopes, T* intercepts) {
  const i64 at = thread_index();
  if (at >= size) return;
  const T mean = lead[at / share], variance = squares[at / share] - mean * mean;
  const T slope = variance <= 0 ? 0 : (products[at] - mean * values[at]) / (variance + *least);
  slopes[at] = slope, intercepts[at] = values[at] - slope * mean;
}
