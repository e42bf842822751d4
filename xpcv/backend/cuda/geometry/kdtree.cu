#include "common/common.cuh"
#include "geometry/nearer.cuh"

constexpr int LEAF = 16;

__device__ inline float to_box(const float* __restrict__ low, const float* __restrict__ high, int node, const float* point) {
  float sum = 0;
#pragma unroll
  for (int axis = 0; axis < 3; axis++) {
    const float gap = fmaxf(fmaxf(low[4 * (i64)node + axis] - point[axis], point[axis] - high[4 * (i64)node + axis]), 0.f);
    sum += gap * gap;
  }
  return sum;
}

// One thread for each query. There is no stack: `pending` has a bit for each ancestor whose sibling waits.
template <int COUNT>
__global__ void search_tree(const float* __restrict__ queries, i64 total, const float* __restrict__ leaves, const int* __restrict__ rows,
                            const float* __restrict__ low, const float* __restrict__ high, int first_leaf, float limit, int* out) {
  const i64 query = thread_index();
  if (query >= total) return;
  const float point[3] = {queries[3 * query], queries[3 * query + 1], queries[3 * query + 2]};
  float best[COUNT];
  int found[COUNT];
#pragma unroll
  for (int i = 0; i < COUNT; i++) best[i] = limit * limit, found[i] = -1;
  u32 pending = 0;
  for (int node = 1;;) {
    float gap = to_box(low, high, node, point);
    while (gap < best[COUNT - 1] && node < first_leaf) {
      const float left = to_box(low, high, 2 * node, point), right = to_box(low, high, 2 * node + 1, point);
      node = 2 * node + (right < left), gap = fminf(left, right);
      pending = pending << 1 | (fmaxf(left, right) < best[COUNT - 1]);
    }
    if (gap < best[COUNT - 1]) {
      const i64 first = (i64)(node - first_leaf) * LEAF;
      for (int slot = 0; slot < LEAF; slot++) {
        const float* at = leaves + 3 * first + slot;
        const float x = at[0] - point[0], y = at[LEAF] - point[1], z = at[2 * LEAF] - point[2];
        keep_nearer<COUNT>(best, found, x * x + y * y + z * z, rows[first + slot]);
      }
    }
    if (!pending) break;
    const int up = __ffs(pending) - 1;
    node = node >> up ^ 1, pending = pending >> up ^ 1;
  }
#pragma unroll
  for (int i = 0; i < COUNT; i++) out[query * COUNT + i] = found[i];
}
