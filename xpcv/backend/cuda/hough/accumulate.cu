#include "hough/directions.cuh"

// Packs each edge pixel as x (28 bits), y (28) and code, in any order. A block takes a tile of 128 x 32, and
// makes one atomic addition for all of it, since every block of an image adds to the same count.
__global__ void list_pixels(const u8* __restrict__ codes, u64* pixels, int* counts, int height, int width) {
  __shared__ int found, first;
  const Tile tile = find_tile(height, width, 32, 128);
  const i64 origin = tile.image * height * width;
  const bool leader = threadIdx.x == 0 && threadIdx.y == 0;
  if (leader) found = 0;
  __syncthreads();
  u32 own[16];
  int count = 0;
#pragma unroll
  for (int i = 0; i < 16; i++) {
    const int x = tile.x + i % 4 * 32 + threadIdx.x, y = tile.y + i / 4 * 8 + threadIdx.y;
    own[i] = x < width && y < height ? codes[origin + (i64)y * width + x] : 0;
    count += __popc(__ballot_sync(ALL_LANES, own[i] != 0));
  }
  int slot = threadIdx.x == 0 ? atomicAdd(&found, count) : 0;
  __syncthreads();
  if (leader) first = atomicAdd(counts + tile.image, found);
  __syncthreads();
  slot = first + __shfl_sync(ALL_LANES, slot, 0);
#pragma unroll
  for (int i = 0; i < 16; i++) {
    const u64 x = tile.x + i % 4 * 32 + threadIdx.x, y = tile.y + i / 4 * 8 + threadIdx.y;
    const u32 present = __ballot_sync(ALL_LANES, own[i] != 0);
    if (own[i]) pixels[origin + slot + __popc(present & ((1u << threadIdx.x) - 1))] = x << 36 | y << 8 | own[i];
    slot += __popc(present);
  }
}

// A block counts up to `window` bins of one family of one image, in shared memory.
__global__ void vote(const u64* __restrict__ pixels, const int* __restrict__ counts, i64 capacity, int* out,
                     const i64* __restrict__ table, int families, int bins, int window, int shift, int spread) {
  extern __shared__ int tally[];
  const u32 windows = (bins + window - 1) / window, row = blockIdx.x / windows;
  const int first = blockIdx.x % windows * window, size = min(window, bins - first);
  const i64 image = row / families;
  const i64* family = table + 4 * (row % families);
  const int a = (int)family[0], b = (int)family[1], degrees = (int)family[3], count = counts[image];
  const i64 c = family[2];
  for (int i = threadIdx.x; i < size; i += blockDim.x) tally[i] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    const u64 pixel = pixels[image * capacity + i];
    const int x = (int)(pixel >> 36), y = (int)(pixel >> 8 & 0xfffffff);
    const int bin = (int)(((i64)a * x + (i64)b * y + c) >> shift) - first;
    if (agrees((int)(pixel & 255), degrees, spread) && bin >= 0 && bin < size) atomicAdd(tally + bin, 1);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < size; i += blockDim.x) out[(i64)row * bins + first + i] = tally[i];
}
