#include "common/common.cuh"
#include "edges/thin.cuh"

// Blocks are 32 x 8.
__global__ void crest_pixels(const float* __restrict__ strength, const float* __restrict__ smooth, float* out,
                             int height, int width, float tie, float min_tilt) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const auto place = [&](int right, int down) {
    return (tile.image * height + border_index(y + down, height, MIRROR)) * width + border_index(x + right, width, MIRROR);
  };
  const float even = (smooth[place(0, 1)] + smooth[place(0, -1)]) - (smooth[place(1, 0)] + smooth[place(-1, 0)]);
  const float odd = 0.5f * ((smooth[place(-1, 1)] + smooth[place(1, -1)]) - (smooth[place(1, 1)] + smooth[place(-1, -1)]));
  const float larger = sqrtf(even * even + odd * odd) + fabsf(even), own = strength[place(0, 0)];
  const Gradient across = {even > 0 ? larger : odd, even > 0 ? odd : larger};
  const bool keep = on_ridge(own, across, tie, min_tilt, [&](int right, int down) { return strength[place(right, down)]; });
  out[place(0, 0)] = keep ? fminf(fmaxf(own, 0.f), 1.f) : 0.f;
}

template <class T>
__global__ void scale_pixels(const T* __restrict__ stack, const float* __restrict__ lows, const float* __restrict__ spans, float* out,
                             i64 total, int pixels, int channels, float min_span, float ceiling) {
  const i64 index = thread_index();
  if (index >= total) return;
  const i64 image = index / pixels;
  const float low = lows[image], gain = spans[image] > min_span * fabsf(low) ? 1 / spans[image] : 0;
#pragma unroll
  for (int k = 0; k < 3; k++) {
    const float value = ((float)stack[index * channels + (channels > 1 ? k : 0)] - low) * gain;
    out[index + (2 * image + k) * pixels] = value < 0 ? 0 : value > ceiling ? ceiling : value;  // NaN stays
  }
}
