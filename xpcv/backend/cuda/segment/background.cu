#include "common/common.cuh"

// One thread for each pixel. A warp's models lie side by side, so every access is coalesced.
template <class T>
__global__ void update_pixels(const T* __restrict__ pixels, i64 count, int channels, float* modes, int mode_count, const float* __restrict__ floors,
                              float base_rate, float threshold, float gate, float min_weight, float min_fraction, u8* evidence) {
  const i64 pixel = thread_index();
  if (pixel >= count) return;
  const T* values = pixels + pixel * channels;
  const int size = (2 + channels) * 32;
  float* own = modes + pixel / 32 * mode_count * size + pixel % 32;
  evidence[pixel] = 0;
  for (int channel = 0; channel < channels; channel++)
    if (!(fabsf((float)values[channel]) <= LARGEST)) return;

  float nearest = infinity(), lightest = infinity(), heaviest = 0.f, strongest = 0.f, matched_square = 0.f;
  int matched = 0, replaced = 0;
  for (int mode = 0; mode < mode_count; mode++) {
    const float* model = own + mode * size;
    const float weight = model[0];
    if (weight < lightest) replaced = mode, lightest = weight;
    if (weight == 0.f) continue;
    float squared = 0.f;
    for (int channel = 0; channel < channels; channel++) {
      const float difference = (float)values[channel] - model[(2 + channel) * 32];
      squared += difference * difference;
    }
    squared /= channels;
    const float distance = squared / fmaxf(model[32], floors[0]);
    if (weight >= min_weight) nearest = fminf(nearest, distance);
    if (distance < gate && weight > strongest) matched = mode, strongest = weight, matched_square = squared;
    heaviest = fmaxf(heaviest, weight);
  }
  if (heaviest > 0.f) put(evidence + pixel, nearest * (127.5f / threshold));

  const float rate = heaviest > 0.f ? base_rate : 1.f, weight = strongest * (1.f - rate) + rate, share = rate / weight;
  for (int mode = 0; mode < mode_count; mode++) own[mode * size] = fmaxf(own[mode * size] * (1.f - rate) - min_fraction * rate, 0.f);
  float* model = own + (strongest > 0.f ? matched : replaced) * size;
  model[0] = weight;
  model[32] = strongest > 0.f ? model[32] + share * (matched_square - model[32]) : floors[0];
  for (int channel = 0; channel < channels; channel++) model[(2 + channel) * 32] += share * ((float)values[channel] - model[(2 + channel) * 32]);
}
