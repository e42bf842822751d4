#include "common/common.cuh"

template <class In, class Out, class F>
__global__ void mix_pixels(const In* __restrict__ source, Out* out, i64 total, int channels, F red, F green, F blue) {
  const i64 index = thread_index();
  if (index >= total) return;
  const In* pixel = source + index * channels;
  put(out + index, red * (F)pixel[0] + green * (F)pixel[1] + blue * (F)pixel[2]);
}
