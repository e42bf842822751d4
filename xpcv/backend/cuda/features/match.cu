#include "features/compaction.cuh"

// One block applies the ratio test and the cross check to the keys of `closest_two`, and lists the matches in order.
// `status` gets their number.
__global__ void list_matches(const u64* __restrict__ keys, int count, int others, float squared_ratio, bool mutual, i64* pairs,
                             float* distances, int* status) {
  int listed = 0;
  for (int first = 0; first < count; first += blockDim.x) {
    const int row = min(first + (int)threadIdx.x, count - 1), partner = (u32)keys[row];
    const float best = __uint_as_float(keys[row] >> 32), runner_up = others > 1 ? __uint_as_float(keys[count + row] >> 32) : infinity();
    const bool kept = first + threadIdx.x < count && (squared_ratio >= 1 || best < squared_ratio * runner_up) &&
                      (!mutual || (u32)keys[2 * (i64)count + partner] == row);
    const i64 slot = exclusive_scan(kept, listed);
    if (kept) pairs[2 * slot] = row, pairs[2 * slot + 1] = partner, distances[slot] = sqrtf(best);
  }
  if (threadIdx.x == 0) *status = listed;
}

// Makes `status` -1 if either set holds NaN or infinity.
__global__ void check_finite(const float* __restrict__ a, i64 a_size, const float* __restrict__ b, i64 b_size, int* status) {
  const i64 index = thread_index();
  if (index < a_size + b_size && !(fabsf(index < a_size ? a[index] : b[index - a_size]) < infinity())) atomicMin(status, -1);
}
