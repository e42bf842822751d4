#include "common/common.cuh"

// The distance transform. Blocks are 32 x 8, and each kernel skips 32 pixels at a time where it can.

// A word holds the false pixels of 32 rows of one column.
__global__ void pack_columns(const bool* __restrict__ planes, u32* words, int height, int width) {
  const int stacked = (height + 31) / 32;
  const Tile tile = find_tile(stacked, width, 8, 32);
  const int x = tile.x + threadIdx.x, row = tile.y + threadIdx.y;
  if (x >= width || row >= stacked) return;
  u32 word = 0;
  for (int i = 0; i < min(32, height - 32 * row); i++) word |= (u32)!planes[(tile.image * height + 32 * row + i) * width + x] << i;
  words[(tile.image * stacked + row) * width + x] = word;
}

// The distance within each column, or `height` if it has no false pixel; and the least of each 32 in a row.
__global__ void down_columns(const u32* __restrict__ words, int* down, int* least, int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y, stacked = (height + 31) / 32;
  if (y >= height) return;
  int rise = height;
  if (x < width) {
    const u32* column = words + tile.image * stacked * width + x;
    int upper = y / 32, lower = y / 32;
    u32 above = column[upper * width] & ALL_LANES >> 31 - y % 32, below = column[lower * width] & ALL_LANES << y % 32;
    while (!above && upper > 0) above = column[--upper * width];
    if (above) rise = y - (32 * upper + 31 - __clz(above));
    while (!below && lower + 1 < stacked && 32 * lower - y < rise) below = column[++lower * width];
    if (below) rise = min(rise, 32 * lower + __ffs(below) - 1 - y);
    down[(tile.image * height + y) * width + x] = rise;
  }
  rise = warp_min(rise);
  if (threadIdx.x == 0) least[(tile.image * height + y) * ((width + 31) / 32) + tile.x / 32] = rise;
}

// Each pixel looks both ways along its row until no column can be nearer.
__global__ void along_rows(const int* __restrict__ down, const int* __restrict__ least, float* out, int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y, pieces = (width + 31) / 32;
  if (x >= width || y >= height) return;
  const i64 row = tile.image * height + y, NONE = 0x7fffffffffffffffLL;
  auto square = [&](int gap, int rise) { return rise < height ? (i64)gap * gap + (i64)rise * rise : NONE; };
  i64 best = square(0, down[row * width + x]);
  for (int step = 0; step < pieces && square(max(32 * step - 31, 0), 0) < best; step++)
    for (int piece = x / 32 - step; piece <= x / 32 + step; piece += max(2 * step, 1)) {
      if (piece < 0 || piece >= pieces) continue;
      if (square(max(max(32 * piece - x, x - 32 * piece - 31), 0), least[row * pieces + piece]) >= best) continue;
      for (int other = 32 * piece; other < min(32 * piece + 32, width); other++) best = min(best, square(other - x, down[row * width + other]));
    }
  out[row * width + x] = best == NONE ? infinity() : sqrtf((float)best);
}
