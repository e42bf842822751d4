#include "common/common.cuh"

// One thread for each pixel.
__global__ void mix_pixels(const float* __restrict__ planes, const float* __restrict__ low, const float* __restrict__ gain,
                           const float* __restrict__ weights, float* out, i64 pixels, i64 plane, int channels, float top) {
  const i64 pixel = thread_index(), image = pixel / plane, first = pixel + image * (channels - 1) * plane;
  if (pixel >= pixels) return;
  const auto level = [&](int channel) {
    const float value = planes[first + channel * plane];
    return value == value ? rintf(fminf(fmaxf((value - low[image * channels + channel]) * gain[image], -top), top)) : 0.f;
  };
  if (channels == 3) {
    const float red = level(0), green = level(1), blue = level(2);
    for (int i = 0; i < 3; i++) out[first + i * plane] = weights[3 * i] * red + weights[3 * i + 1] * green + weights[3 * i + 2] * blue;
  } else {
    for (int channel = 0; channel < channels; channel++) out[first + channel * plane] = level(channel);
  }
}
