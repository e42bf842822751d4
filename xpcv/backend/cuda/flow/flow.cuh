// Dense flow. Flow is (B, 2, H, W) and the data terms are (B, 5, H, W).
#include "common/common.cuh"

// A pixel of a batch. `at(planes)` is its place in an array of so many planes an image.
struct Pixel {
  i64 image, plane;
  int x, y, index;
  bool inside;
  __device__ i64 at(int planes) const { return image * planes * plane + index; }
};
__device__ inline Pixel pixel_at(i64 image, int x, int y, int height, int width) {
  const bool inside = x >= 0 && x < width && y >= 0 && y < height;
  return {image, (i64)height * width, x, y, inside ? y * width + x : 0, inside};
}
// The pixel of a thread in 32 x 8 blocks.
__device__ inline Pixel find_pixel(int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  return pixel_at(tile.image, tile.x + threadIdx.x, tile.y + threadIdx.y, height, width);
}

__device__ inline float determinant(float a11, float a12, float a22, float lift) {
  return fmaxf(a11 * a22 - a12 * a12, 0) + lift * (a11 + a22 + lift);
}
