#include "common/common.cuh"

constexpr int SIDE = 16;

// One thread for each window and tree. A warp takes one tree over nearby windows, whose paths begin alike and so
// share their reads. Each of `features` is two words of a row, a column and a channel.
__global__ void descend_trees(const u16* __restrict__ channels, int* out, int height, int width, int depth,
                              const u32* __restrict__ features, const int* __restrict__ roots, int trees,
                              const int* __restrict__ nodes, int used) {
  const int rows = height - SIDE + 1, columns = width - SIDE + 1;
  const Tile tile = find_tile(rows, columns, 8, 8);
  const int y = tile.y + threadIdx.x / 4;
  for (int tree = threadIdx.y; tree < 2 * used; tree += blockDim.y) {
    const int x = tile.x + threadIdx.x % 4 * 2 + (y + tree / used) % 2;
    if (x >= columns || y >= rows) continue;
    const u16* corner = channels + ((tile.image * height + y) * width + x) * depth;
    const auto at = [&](u32 place) { return corner[((i64)(place >> 16) * width + (place >> 8 & 255)) * depth + (place & 255)]; };
    int2 node = ((const int2*)nodes)[roots[tree % trees]];
    while (node.y >= 0) {
      const u32* feature = features + 2 * (node.x >> 16);
      node = ((const int2*)nodes)[node.y + (at(feature[0]) - at(feature[1]) > (i16)node.x)];
    }
    out[((tile.image * rows + y) * columns + x) * used + tree % used] = ~node.y;
  }
}

// The word of the row above and of the row below, which two lanes away hold; a patch's outer rows see themselves.
__device__ inline u32 word_above(u32 word) { return __shfl_up_sync(ALL_LANES, word, 2); }
__device__ inline u32 word_below(u32 word) { return __shfl_down_sync(ALL_LANES, word, 2); }

// One warp for each patch: a lane has half a row, and keeps its colours and votes in registers across the trees.
__global__ void paint_patches(const int* __restrict__ leaves, const u16* __restrict__ masks, const u8* __restrict__ colors,
                              int* votes, i64 total, int rows, int columns, int used, int height, int width, int radius) {
  const i64 window = thread_index() / 32;
  if (window >= total) return;
  int any = 0;
  for (int tree = 0; tree < used; tree++) any |= leaves[window * used + tree];
  if (!any) return;
  const int row = threadIdx.x % 32 / 2, first = threadIdx.x % 2 * 8;
  const i64 image = window / columns / rows, plane = (i64)height * width;
  const i64 pixel = (2 * (window / columns % rows) + row) * width + 2 * (window % columns) + first;
  int color[8][3], count[8];
#pragma unroll
  for (int i = 0; i < 8; i++) {
    count[i] = 0;
#pragma unroll
    for (int c = 0; c < 3; c++) color[i][c] = colors[(3 * image + c) * plane + pixel + i];
  }

  for (int tree = 0; tree < used; tree++) {
    const i64 mask = leaves[window * used + tree];
    if (!mask) continue;
    const u32 low = masks[2 * SIDE * mask + row], high = masks[2 * SIDE * mask + SIDE + row];
    int best[8];
#pragma unroll
    for (int i = 0; i < 8; i++) best[i] = 1 << 20;
    for (int segment = 0; segment < 4; segment++) {
      const u32 inside = (segment & 1 ? low : ~low) & (segment & 2 ? high : ~high) & 0xffff;
      if (!__any_sync(ALL_LANES, inside)) continue;
      u32 near = inside;
      for (int step = 0; step < radius; step++) near = (near | near << 1 | near >> 1 | word_above(near) | word_below(near)) & 0xffff;
      u64 sums = 0;  // three colours and a count, in 16 bits each
#pragma unroll
      for (int i = 0; i < 8; i++)
        if (inside >> (first + i) & 1) sums += color[i][0] | (u64)color[i][1] << 16 | (u64)color[i][2] << 32 | 1ull << 48;
      sums = warp_sum(sums);
      const int size = (int)(sums >> 48);
      const int red = (int)(sums & 0xffff) / size, green = (int)(sums >> 16 & 0xffff) / size, blue = (int)(sums >> 32 & 0xffff) / size;
#pragma unroll
      for (int i = 0; i < 8; i++) {
        const int distance = abs(color[i][0] - red) + abs(color[i][1] - green) + abs(color[i][2] - blue);
        if (near >> (first + i) & 1) best[i] = min(best[i], distance * 8 + (inside >> (first + i) & 1 ? 0 : 4) + segment);
      }
    }
    u32 word = 0;  // both bit planes of the row
#pragma unroll
    for (int i = 0; i < 8; i++) word |= (u32)((best[i] & 1) | (best[i] & 2) << 15) << (first + i);
    word |= __shfl_xor_sync(ALL_LANES, word, 1);
    const u32 sideways = (word ^ word >> 1) & 0x7fff7fff;
    const u32 differs = sideways | sideways << 1 | (word ^ word_above(word)) | (word ^ word_below(word));
#pragma unroll
    for (int i = 0; i < 8; i++) count[i] += (differs | differs >> 16) >> (first + i) & 1;
  }
#pragma unroll
  for (int i = 0; i < 8; i++)
    if (count[i]) atomicAdd(votes + image * plane + pixel + i, count[i]);
}
