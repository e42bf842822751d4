#include "common/common.cuh"

// One thread for each pixel, of up to four planes. An offset is (down, right, cost).
__global__ void average_similar(const float* __restrict__ padded, const float* __restrict__ offsets, int count, const float* __restrict__ gain,
                                float bias, int patch, int margin, float* out, int channels, int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 pitch = width + 2 * margin, plane = pitch * (height + 2 * margin);
  const float* own = padded + (y + margin) * pitch + x + margin;
  float totals[4] = {0.f, 0.f, 0.f, 0.f}, weights = 1.f;
  for (int k = 0; k < count; k++) {
    const float* other = own + (int)offsets[3 * k] * pitch + (int)offsets[3 * k + 1];
    float distance = 0.f;
    for (int channel = 0; channel < channels; channel++)
      for (int down = -patch; down <= patch; down++)
        for (int right = -patch; right <= patch; right++) {
          const i64 at = channel * plane + down * pitch + right;
          const float gap = other[at] - own[at];
          distance += patch ? gap * gap : fabsf(gap);
        }
    const float excess = gain[0] * (patch ? distance : distance * distance) - bias;
    const float weight = expf(-offsets[3 * k + 2] - (excess < 0.f ? 0.f : excess));  // NaN stays NaN
    weights += weight;
#pragma unroll
    for (int channel = 0; channel < 4; channel++)
      if (channel < channels) totals[channel] += weight * (other[channel * plane] - own[channel * plane]);
  }
#pragma unroll
  for (int channel = 0; channel < 4; channel++)
    if (channel < channels) out[((i64)channel * height + y) * width + x] = own[channel * plane] + totals[channel] / weights;
}
