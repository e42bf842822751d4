#include "hough/directions.cuh"

// Blocks are 32 x 8.
__global__ void look_up_pixels(const bool* __restrict__ edges, u8* out, int height, int width,
                               const u16* __restrict__ touch_table, const u8* __restrict__ code_table) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 index = (tile.image * height + y) * width + x;
  u8 code = 0;
  if (edges[index]) {
    int columns[5], core = 0;
#pragma unroll
    for (int i = 0; i < 5; i++) {
      columns[i] = 0;
#pragma unroll
      for (int j = 0; j < 5; j++)
        if (x + i >= 2 && x + i - 2 < width && y + j >= 2 && y + j - 2 < height)
          columns[i] |= edges[index + (i64)(j - 2) * width + i - 2] << j;
    }
    int ring = columns[0] | columns[4] << 5;
#pragma unroll
    for (int i = 0; i < 3; i++) {
      core |= (columns[i + 1] >> 1 & 7) << 3 * i;
      ring |= (columns[i + 1] & 1) << (10 + i) | (columns[i + 1] >> 4) << (13 + i);
    }
    code = code_table[ring & touch_table[core]];
  }
  out[index] = code;
}
