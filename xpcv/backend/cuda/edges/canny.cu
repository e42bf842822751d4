#include "common/common.cuh"
#include "edges/canny.cuh"

constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 32, PITCH = TILE_WIDTH + 4;

__device__ inline Slope sobel(const float* p) {
  const float up_left = p[-PITCH - 1], up_right = p[-PITCH + 1], down_left = p[PITCH - 1], down_right = p[PITCH + 1];
  return {0.25f * (p[1] - p[-1]) + 0.125f * ((up_right - up_left) + (down_right - down_left)),
          0.25f * (p[PITCH] - p[-PITCH]) + 0.125f * ((down_left - up_left) + (down_right - up_right))};
}

// Differentiates, thins and grades blurred planes. Blocks are 32 x 8.
__global__ void grade_tiles(const float* __restrict__ blurred, u8* out, int height, int width,
                            const float* __restrict__ low, const float* __restrict__ high, float tie) {
  __shared__ float pixels[(TILE_HEIGHT + 4) * PITCH], magnitudes[(TILE_HEIGHT + 4) * PITCH];
  const Tile tile = find_tile(height, width, TILE_HEIGHT, TILE_WIDTH);
  const i64 origin = tile.image * height * width;
  const int thread = threadIdx.y * 32 + threadIdx.x;
  for (int i = thread; i < (TILE_HEIGHT + 4) * PITCH; i += 256) {
    const int y = border_index(tile.y + i / PITCH - 2, height, MIRROR), x = border_index(tile.x + i % PITCH - 2, width, MIRROR);
    pixels[i] = blurred[origin + (i64)y * width + x];
  }
  __syncthreads();
  for (int i = thread + PITCH + 1; i < (TILE_HEIGHT + 3) * PITCH - 1; i += 256) {
    const Slope slope = sobel(pixels + i);
    magnitudes[i] = sqrtf(slope.x * slope.x + slope.y * slope.y);
  }
  __syncthreads();

  const float weak = low[tile.image], strong = high[tile.image];
  const int x = tile.x + threadIdx.x;
  for (int row = threadIdx.y; row < TILE_HEIGHT && tile.y + row < height && x < width; row += 8) {
    const int i = (row + 2) * PITCH + threadIdx.x + 2;
    const float magnitude = magnitudes[i];
    const auto at = [&](int right, int down) { return magnitudes[i + down * PITCH + right]; };
    const bool edge = magnitude >= weak && on_ridge(magnitude, sobel(pixels + i), tie, at);
    out[origin + (i64)(tile.y + row) * width + x] = edge ? 1 + (magnitude >= strong) : 0;
  }
}
