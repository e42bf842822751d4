// Union-find over the non-zero pixels of each image. A root is its set's first pixel in raster order.
// Tiles are joined in shared memory, so only their seams need atomics on the device's memory.
#include "common/common.cuh"
#include "regions/union_find.cuh"

constexpr int SIDE = 32;
constexpr int STRONG = 2;

template <bool HYSTERESIS, class T> __device__ inline bool joins(T own, T other) { return HYSTERESIS ? other != 0 : own == other; }

// Blocks are 32 x 8. Pixels start out pointing at the start of their run, which keeps the trees shallow.
template <class T, bool HYSTERESIS>
__global__ void join_tiles(const T* __restrict__ values, int* parents, int height, int width, bool corners) {
  __shared__ int parent[SIDE * SIDE];
  __shared__ T pixels[SIDE * SIDE];
  const Tile tile = find_tile(height, width, SIDE, SIDE);
  const int x = threadIdx.x, corner = tile.y * width + tile.x;
  const i64 origin = tile.image * height * width + corner;
#pragma unroll
  for (int step = 0; step < SIDE; step += 8) {
    const int y = step + threadIdx.y;
    const T own = tile.x + x < width && tile.y + y < height ? values[origin + (i64)y * width + x] : 0;
    pixels[y * SIDE + x] = own;
    __syncwarp();
    const u32 starts = __ballot_sync(ALL_LANES, !(own != 0 && x > 0 && joins<HYSTERESIS>(own, pixels[y * SIDE + x - 1])));
    parent[y * SIDE + x] = y * SIDE + x - __clz(starts << (31 - x));
  }
  __syncthreads();
#pragma unroll 1
  for (int i = threadIdx.y * SIDE + x; i < SIDE * SIDE; i += 8 * SIDE) {
    const T own = pixels[i];
    if (own == 0) continue;
    if (HYSTERESIS && (int)own == STRONG) unite(parent, i, STRONG_ROOT);
    if (i < SIDE) continue;
    // Only a run's first contact with another counts.
    const bool left = x > 0 && joins<HYSTERESIS>(own, pixels[i - 1]), above = joins<HYSTERESIS>(own, pixels[i - SIDE]);
    const bool above_left = x > 0 && joins<HYSTERESIS>(own, pixels[i - SIDE - 1]);
    if (above && !(left && above_left)) unite(parent, i, i - SIDE);
    if (above || !corners) continue;
    if (above_left && !left) unite(parent, i, i - SIDE - 1);
    if (x + 1 < SIDE && joins<HYSTERESIS>(own, pixels[i - SIDE + 1])) unite(parent, i, i - SIDE + 1);
  }
  __syncthreads();
  for (int i = threadIdx.y * SIDE + x; i < SIDE * SIDE; i += 8 * SIDE) {
    if (pixels[i] == 0) continue;
    const int root = find_root(parent, i);
    parents[origin + i / SIDE * width + x] = root < 0 ? root : corner + root / SIDE * width + root % SIDE;
  }
}

// Blocks are 32 x 2: one warp joins a tile's top row to the row above, and one its left column to the column before.
template <class T, bool HYSTERESIS>
__global__ void join_seams(const T* __restrict__ values, int* parents, int height, int width, bool corners) {
  const Tile tile = find_tile(height, width, SIDE, SIDE);
  const bool top = threadIdx.y == 0;
  const int position = (top ? tile.x : tile.y) + threadIdx.x, length = top ? width : height;
  if (position >= length || (top ? tile.y : tile.x) == 0) return;
  const int along = top ? 1 : width, index = tile.y * width + tile.x + threadIdx.x * along, facing = index - (top ? width : 1);
  const T* image = values + tile.image * height * width;
  int* parent = parents + tile.image * height * width;
  const T own = image[index];
  if (own == 0) return;
  const auto same = [&](int other) { return joins<HYSTERESIS>(own, image[other]); };
  if (same(facing)) {
    if (!(threadIdx.x > 0 && same(index - along) && same(facing - along))) unite(parent, index, facing);
  } else if (corners) {
    if (position > 0 && same(facing - along)) unite(parent, index, facing - along);
    if (position + 1 < length && same(facing + along)) unite(parent, index, facing + along);
  }
}

__global__ void keep_strong(const u8* __restrict__ candidates, int* parents, bool* out, i64 total, int pixels) {
  const i64 index = thread_index();
  if (index >= total) return;
  out[index] = candidates[index] && find_root(parents + index / pixels * pixels, parents[index]) == STRONG_ROOT;
}

// A warp for each row. Each root's parent becomes its negated rank in the row, from 1.
template <class T> __global__ void rank_roots(const T* __restrict__ values, int* parents, int* counts, i64 rows, int height, int width) {
  const i64 row = thread_index() / 32;
  if (row >= rows) return;
  const int lane = threadIdx.x % 32, first = row % height * width;
  int count = 0;
#pragma unroll 4
  for (int left = 0; left < width; left += 32) {
    const i64 at = row * width + left + lane;
    const bool is_root = lane < width - left && values[at] != 0 && parents[at] == first + left + lane;
    const u32 roots = __ballot_sync(ALL_LANES, is_root);
    if (is_root) parents[at] = -count - __popc(roots << (31 - lane));
    count += __popc(roots);
  }
  if (lane == 0) counts[row] = count;
}

// A warp for each image turns its rows' counts into the number of roots before each row.
__global__ void scan_rows(int* counts, int height) {
  counts += (i64)blockIdx.x * height;
  const int lane = threadIdx.x;
  for (int top = 0, before = 0; top < height; top += 32) {
    const int own = lane < height - top ? counts[top + lane] : 0;
    int sum = own;
    for (int step = 1; step < 32; step *= 2) {
      const int other = __shfl_up_sync(ALL_LANES, sum, step);
      if (lane >= step) sum += other;
    }
    if (lane < height - top) counts[top + lane] = before + sum - own;
    before += __shfl_sync(ALL_LANES, sum, 31);
  }
}

// Blocks are 32 x 8.
template <class T>
__global__ void number_pixels(const T* __restrict__ values, const int* __restrict__ parents, const int* __restrict__ before, int* out,
                              int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 origin = tile.image * height * width;
  int root = y * width + x, label = 0;
  if (values[origin + root] != 0) {
    for (int up; (up = parents[origin + root]) >= 0;) root = up;
    label = before[tile.image * height + root / width] - parents[origin + root];
  }
  out[origin + y * width + x] = label;
}
