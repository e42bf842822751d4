// Union-find over the pixels of each image. A root is its set's first pixel in raster order.
#include "common/common.cuh"

__device__ inline int find_root(const volatile int* parent, int item) {
  for (int up = parent[item]; up != item; up = parent[item]) item = up;
  return item;
}

__device__ inline void unite(int* parent, int a, int b) {
  while ((a = find_root(parent, a)) != (b = find_root(parent, b))) {
    const int high = max(a, b), low = min(a, b);
    const int previous = atomicMin(parent + high, low);
    if (previous == high) return;
    a = previous, b = low;  // another thread gave `high` a parent first, so that tree must join too
  }
}

// The pixel of a thread in 32 x 8 blocks, and where its image begins.
struct Pixel { i64 origin; int x, y, index; bool inside; };
__device__ inline Pixel find_pixel(int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  const bool inside = x < width && y < height;
  return {tile.image * height * width, x, y, inside ? y * width + x : 0, inside};
}

// Bytes are grades, which belong together whenever both are non-zero.
template <class T> __device__ inline bool same(T own, T other) { return own == other; }
__device__ inline bool same(u8, u8 other) { return other != 0; }

// Each pixel points to the start of its run within its warp's 32 columns, which keeps the trees shallow.
template <class T> __global__ void start_runs(const T* __restrict__ values, int* parent, int height, int width) {
  const Pixel p = find_pixel(height, width);
  const T* own = values + p.origin + p.index;
  const bool filled = p.inside && own[0] != 0;
  const u32 starts = __ballot_sync(ALL_LANES, !(filled && threadIdx.x > 0 && same(own[0], own[-1])));
  if (p.inside) parent[p.origin + p.index] = filled ? p.index - __clz(starts << (31 - threadIdx.x)) : -1;
}

template <class T> __global__ void join_runs(const T* __restrict__ values, int* parents, int height, int width, bool corners) {
  const Pixel p = find_pixel(height, width);
  const T* own = values + p.origin + p.index;
  if (!p.inside || own[0] == 0) return;
  int* parent = parents + p.origin;
  const bool left = p.x > 0 && same(own[0], own[-1]);
  if (left && threadIdx.x == 0) unite(parent, p.index, p.index - 1);
  if (p.y == 0) return;
  const bool above = same(own[0], own[-width]), above_left = p.x > 0 && same(own[0], own[-width - 1]);
  if (above && !(left && above_left)) unite(parent, p.index, p.index - width);
  if (above || !corners) return;
  if (above_left && !left) unite(parent, p.index, p.index - width - 1);
  if (p.x + 1 < width && same(own[0], own[1 - width])) unite(parent, p.index, p.index - width + 1);
}

// Points each pixel at its root. `marks` gets 1 at every root, or, given `grades`, at the roots of strong pixels.
__global__ void mark_roots(int* parents, u8* marks, const u8* __restrict__ grades, int height, int width) {
  const Pixel p = find_pixel(height, width);
  int* parent = parents + p.origin;
  if (!p.inside || parent[p.index] < 0) return;
  const int root = parent[p.index] = find_root(parent, p.index);
  if (grades ? grades[p.origin + p.index] == 2 : root == p.index) marks[p.origin + root] = 1;
}

template <class In, class Out>
__global__ void read_roots(const int* __restrict__ parents, const In* __restrict__ at_roots, Out* out, int height, int width) {
  const Pixel p = find_pixel(height, width);
  if (!p.inside) return;
  const int root = parents[p.origin + p.index];
  out[p.origin + p.index] = root < 0 ? 0 : at_roots[p.origin + root];
}
