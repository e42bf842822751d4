#include "common/common.cuh"

template <class Out> __global__ void round_values(const float* __restrict__ source, Out* out, i64 total) {
  const i64 index = thread_index();
  if (index < total) put(out + index, source[index]);
}
