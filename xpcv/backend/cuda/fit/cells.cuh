// Hashing, for random samples and for counting the distinct cells that points occupy.
#include "common/common.cuh"

__device__ inline u32 scramble(u32 word) {
  word = (word ^ word >> 15) * 0x2C1B3C6Du;
  word = (word ^ word >> 12) * 0x297A2D39u;
  return word ^ word >> 15;
}

// Enters a point's cell in an open-addressed table that starts as zeros, and says whether it is new.
__device__ inline bool enter_cell(u64* table, int slots, const double* point, int size, double cell, double shift) {
  u64 key = 1;
  for (int axis = 0; axis < size; axis++) key = key << 20 | ((i64)fmin(fmax(floor(point[axis] / cell + shift), -1e15), 1e15) & 0xfffff);
  for (int at = scramble((u32)(key ^ key >> 17 ^ key >> 37)) % slots;; at = (at + 1) % slots) {
    const u64 found = atomicCAS(table + at, 0ull, key);
    if (found == 0 || found == key) return found == 0;
  }
}
