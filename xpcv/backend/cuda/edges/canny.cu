#include "common.cuh"

constexpr int TILE_WIDTH = 32, TILE_HEIGHT = 32, PITCH = TILE_WIDTH + 4;

struct Slope { float x, y; };

__device__ inline Slope sobel(const float* p) {
  const float up_left = p[-PITCH - 1], up_right = p[-PITCH + 1], down_left = p[PITCH - 1], down_right = p[PITCH + 1];
  return {0.25f * (p[1] - p[-1]) + 0.125f * ((up_right - up_left) + (down_right - down_left)),
          0.25f * (p[PITCH] - p[-PITCH]) + 0.125f * ((down_left - up_left) + (down_right - up_right))};
}

// Whether `own` peaks along a slope. `at(right, down)` gives its neighbours.
template <class Neighbours> __device__ inline bool on_ridge(float own, Slope slope, float tie, Neighbours at) {
  const float run = fabsf(slope.x), rise = fabsf(slope.y), major = fmaxf(run, rise), minor = fminf(run, rise);
  const bool steep = rise > run, falling = (slope.x > 0) == (slope.y > 0);
  const int right = falling || !steep ? 1 : -1, down = falling || steep ? 1 : -1;
  const float before = (major - minor) * at(-!steep, -steep) + minor * at(-right, -down);
  const float after = (major - minor) * at(!steep, steep) + minor * at(right, down);
  return major * own > tie * before && tie * (major * own) >= after;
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

// Blocks are 32 x 8.
__global__ void crest_pixels(const float* __restrict__ strength, const float* __restrict__ smooth, float* out,
                             int height, int width, float tie) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const auto place = [&](int right, int down) {
    return (tile.image * height + border_index(y + down, height, MIRROR)) * width + border_index(x + right, width, MIRROR);
  };
  const float even = (smooth[place(0, 1)] + smooth[place(0, -1)]) - (smooth[place(1, 0)] + smooth[place(-1, 0)]);
  const float odd = 0.5f * ((smooth[place(-1, 1)] + smooth[place(1, -1)]) - (smooth[place(1, 1)] + smooth[place(-1, -1)]));
  const float larger = sqrtf(even * even + odd * odd) + fabsf(even), own = strength[place(0, 0)];
  const Slope across = {even > 0 ? larger : odd, even > 0 ? odd : larger};
  const bool keep = on_ridge(own, across, tie, [&](int right, int down) { return strength[place(right, down)]; });
  out[place(0, 0)] = keep ? fminf(fmaxf(own, 0.f), 1.f) : 0.f;
}
