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

// Keys order by distance and then by index. A distance that is NaN counts as infinite.
__device__ inline u64 distance_key(float distance, u32 index) { return (u64)__float_as_uint(fminf(distance, infinity())) << 32 | index; }

// A block of 256 takes 128 queries and 128 references, and a thread 8 of each, in two runs of 4. `keys` starts as all
// ones. It gets each query's nearest, then each one's runner-up, and then, if `mutual`, each reference's nearest.
__global__ void __launch_bounds__(256) closest_two(const float* __restrict__ queries, const float* __restrict__ references, int count,
                                                   int others, int size, bool mutual, u64* keys) {
  __shared__ __align__(16) float tiles[2][16][132];
  const u32 across = (others + 127) / 128;
  const int first = blockIdx.x / across * 128, base = blockIdx.x % across * 128, row = threadIdx.x / 16, column = threadIdx.x % 16;
  float totals[8][8] = {};
  for (int from = 0; from < size; from += 16) {
    const int axis = from + column;
    __syncthreads();
#pragma unroll
    for (int i = row; i < 128; i += 16) {
      tiles[0][column][i] = axis < size && first + i < count ? queries[(i64)(first + i) * size + axis] : 0;
      tiles[1][column][i] = axis < size && base + i < others ? references[(i64)(base + i) * size + axis] : 0;
    }
    __syncthreads();
#pragma unroll 4
    for (int a = 0; a < 16; a++) {
      const float4 *q = (const float4*)tiles[0][a] + row, *r = (const float4*)tiles[1][a] + column;
      const float4 q0 = q[0], q1 = q[16], r0 = r[0], r1 = r[16];
      const float near[8] = {q0.x, q0.y, q0.z, q0.w, q1.x, q1.y, q1.z, q1.w}, far[8] = {r0.x, r0.y, r0.z, r0.w, r1.x, r1.y, r1.z, r1.w};
#pragma unroll
      for (int i = 0; i < 8; i++)
#pragma unroll
        for (int j = 0; j < 8; j++) totals[i][j] += (near[i] - far[j]) * (near[i] - far[j]);
    }
  }

  auto query_of = [&](int i) { return first + i / 4 * 64 + 4 * row + i % 4; };
  auto reference_of = [&](int j) { return base + j / 4 * 64 + 4 * column + j % 4; };
#pragma unroll
  for (int i = 0; i < 8; i++) {
    u64 best = ~0ull, second = ~0ull;
#pragma unroll
    for (int j = 0; j < 8; j++) {
      const u64 key = reference_of(j) < others ? distance_key(totals[i][j], reference_of(j)) : ~0ull;
      second = min(second, max(best, key)), best = min(best, key);
    }
    for (int step = 8; step > 0; step /= 2) {
      const u64 other = __shfl_xor_sync(ALL_LANES, best, step), other_second = __shfl_xor_sync(ALL_LANES, second, step);
      second = min(min(second, other_second), max(best, other)), best = min(best, other);
    }
    // Whichever of two keys loses the first place contends for the second, so the order of the blocks does not matter.
    if (column == i && query_of(i) < count) atomicMin(keys + count + query_of(i), min(second, max(best, atomicMin(keys + query_of(i), best))));
  }
  if (!mutual) return;
#pragma unroll
  for (int j = 0; j < 8; j++) {
    u64 best = ~0ull;
#pragma unroll
    for (int i = 0; i < 8; i++) best = min(best, query_of(i) < count ? distance_key(totals[i][j], query_of(i)) : ~0ull);
    best = min(best, __shfl_xor_sync(ALL_LANES, best, 16));
    if (row % 2 == 0 && reference_of(j) < others) atomicMin(keys + 2 * (i64)count + reference_of(j), best);
  }
}

__global__ void unpack_keys(const u64* __restrict__ keys, i64 count, int k, i64* indices, float* distances) {
  const i64 index = thread_index();
  if (index >= count * k) return;
  const u64 key = keys[index % k * count + index / k];
  indices[index] = (u32)key, distances[index] = __uint_as_float(key >> 32);
}
