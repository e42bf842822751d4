#include "common/common.cuh"

// One thread for each pixel.
template <class Label>
__global__ void tint_pixels(const u8* __restrict__ canvas, const Label* __restrict__ labels, const float* __restrict__ colors, int color_count,
                            u8* out, int height, int width, bool gray, float opacity) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 pixel = (i64)y * width + x;
  const Label own = labels[pixel];
  const bool outline = labels[pixel + (x + 1 < width)] != own || labels[pixel + (y + 1 < height ? width : 0)] != own ||
                       labels[pixel - (x > 0)] == 0 || labels[pixel - (y > 0 ? width : 0)] == 0;
  const float weight = own == 0 ? 0.f : outline ? 1.f : opacity;
  const float* color = colors + 3 * ((own % color_count + color_count) % color_count);
  for (int channel = 0; channel < 3; channel++) {
    const float under = canvas[gray ? pixel : 3 * pixel + channel];
    put(out + 3 * pixel + channel, under + weight * (color[channel] - under));
  }
}
