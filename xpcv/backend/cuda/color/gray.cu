#include "common/common.cuh"

// The weights and their sum have type Sum, and the scaled result type F.
template <class In, class Out, class Sum, class F>
__global__ void mix_pixels(const In* __restrict__ stack, Out* out, i64 total, int channels, Values<Sum, 3> weights, F scale) {
  const i64 index = thread_index();
  if (index >= total) return;
  const In* pixel = stack + index * channels;
  put(out + index, scale * (F)(weights[0] * (Sum)pixel[0] + weights[1] * (Sum)pixel[1] + weights[2] * (Sum)pixel[2]));
}
