#include "common/common.cuh"

__global__ void normalize_pixels(const float* __restrict__ first, const float* __restrict__ second, const float* __restrict__ low,
                                 const float* __restrict__ first_span, const float* __restrict__ second_span, float* out, i64 total,
                                 int pixels, float far) {
  const i64 index = thread_index();
  if (index >= total) return;
  const i64 image = index / pixels;
  const float span = fmaxf(first_span[image], second_span[image]);
  const auto normalized = [&](float value) {
    value = (value - low[image]) / (span > 0 ? span : 1);
    return fabsf(value) < far ? value : not_a_number();
  };
  out[index] = normalized(first[index]), out[total + index] = normalized(second[index]);
}
