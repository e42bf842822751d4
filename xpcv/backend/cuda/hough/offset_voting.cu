#include "common/common.cuh"

// One thread for each point and each entry of its row of offsets.
__global__ void vote_entries(const double* __restrict__ xy, const double* __restrict__ rotations, const int* __restrict__ kinds,
                             const double* __restrict__ offsets, i64 total, int entries, int height, int width,
                             double cell, int* votes) {
  const i64 at = thread_index(), point = at / entries;
  if (at >= total) return;
  const double* offset = offsets + 2 * ((i64)kinds[point] * entries + at % entries);
  const double cosine = rotations[2 * point], sine = rotations[2 * point + 1];
  const double x = (xy[2 * point] + (cosine * offset[0] - sine * offset[1])) * (1 / cell) + 0.5;
  const double y = (xy[2 * point + 1] + (sine * offset[0] + cosine * offset[1])) * (1 / cell) + 0.5;
  if (x >= 0 && x < width && y >= 0 && y < height) atomicAdd(votes + (i64)y * width + (int)x, 1);
}
