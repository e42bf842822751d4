// Nearest neighbours, from differences, which keep their precision between near points.
#include "common/common.cuh"

// One thread for each query, for the single nearest in few dimensions. A warp reads one reference at a time.
template <class F>
__global__ void closest_directly(const F* __restrict__ queries, const F* __restrict__ references, i64* indices, F* distances,
                                 i64 count, int others, int size) {
  const i64 query = thread_index();
  if (query >= count) return;
  F own[8], best = infinity();
  int owner = 0;
#pragma unroll
  for (int axis = 0; axis < 8; axis++) own[axis] = axis < size ? queries[query * size + axis] : 0;
  for (int index = 0; index < others; index++) {
    F total = 0;
#pragma unroll
    for (int axis = 0; axis < 8; axis++)
      if (axis < size) {
        const F step = own[axis] - references[(i64)index * size + axis];
        total += step * step;
      }
    if (total < best) best = total, owner = index;
  }
  indices[query] = owner, distances[query] = best;
}

// References come in order, so the first k of them fill the list. Returns the distance now to be beaten.
template <class F> __device__ inline F insert(i64* indices, F* distances, int k, int index, F distance) {
  int slot = min(index, k - 1);
  for (; slot > 0 && distance < distances[slot - 1]; slot--) indices[slot] = indices[slot - 1], distances[slot] = distances[slot - 1];
  indices[slot] = index, distances[slot] = distance;
  return index >= k - 1 ? distances[k - 1] : (F)infinity();
}

// Blocks are 32 x 8 and take 32 queries past 128 references at a time. A warp owns 4 queries, a lane 4 references.
template <class F>
__global__ void closest_by_tiles(const F* __restrict__ queries, const F* __restrict__ references, i64* indices, F* distances,
                                 i64 count, int others, int size, int k) {
  __shared__ F near[16][33], far[16][129];
  const int lane = threadIdx.x, warp = threadIdx.y, thread = warp * 32 + lane;
  const i64 first = (i64)blockIdx.x * 32;
  F worst[4] = {infinity(), infinity(), infinity(), infinity()};
  for (int base = 0; base < others; base += 128) {
    F totals[4][4] = {};
    for (int from = 0; from < size; from += 16) {
      const int axis = from + thread % 16;
      __syncthreads();
      for (int row = thread / 16; row < 32; row += 16)
        near[thread % 16][row] = axis < size && first + row < count ? queries[(first + row) * size + axis] : 0;
      for (int row = thread / 16; row < 128; row += 16)
        far[thread % 16][row] = axis < size && base + row < others ? references[(i64)(base + row) * size + axis] : 0;
      __syncthreads();
      for (int a = 0; a < min(16, size - from); a++)
#pragma unroll
        for (int i = 0; i < 4; i++)
#pragma unroll
          for (int j = 0; j < 4; j++) {
            const F step = near[a][4 * warp + i] - far[a][32 * j + lane];
            totals[i][j] += step * step;
          }
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const i64 query = first + 4 * warp + i;
#pragma unroll
      for (int j = 0; j < 4; j++) {
        const int index = base + 32 * j + lane;
        const F total = totals[i][j] == totals[i][j] ? totals[i][j] : (F)infinity();
        bool waiting = query < count && index < others;
        while (const u32 hopeful = __ballot_sync(ALL_LANES, waiting && (index < k || total < worst[i]))) {
          const int next = __ffs(hopeful) - 1;
          if (lane == next) worst[i] = insert(indices + query * k, distances + query * k, k, index, total);
          waiting = waiting && lane > next;
          __syncwarp();
          worst[i] = __shfl_sync(ALL_LANES, worst[i], next);
        }
      }
    }
  }
}
