#include "common/common.cuh"
#include "geometry/nearer.cuh"

constexpr int COUNT = 16;

// A thread for each point and subset, the first being all the points. Matching is all pairs too, so trees would not pay.
__global__ void scan_subsets(const float* __restrict__ points, int total, int subsets, int* out) {
  const i64 item = thread_index();
  if (item >= (i64)total * (subsets + 1)) return;
  const int query = item % total, subset = item / total;
  const float* own = points + 3 * (i64)query;
  const float x = own[0], y = own[1], z = own[2];
  float best[COUNT];
  int found[COUNT];
#pragma unroll
  for (int i = 0; i < COUNT; i++) best[i] = infinity(), found[i] = query;
  for (int other = max(subset - 1, 0); other < total; other += subset ? subsets : 1) {
    const float* at = points + 3 * (i64)other;
    keep_nearer<COUNT>(best, found, (at[0] - x) * (at[0] - x) + (at[1] - y) * (at[1] - y) + (at[2] - z) * (at[2] - z), other);
  }
#pragma unroll
  for (int i = 0; i < COUNT; i++) out[((i64)query * (subsets + 1) + subset) * COUNT + i] = found[i];
}

__device__ inline float dot3(const float* a, const float* b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }
__device__ inline float sign_of(float x) { return (x > 0) - (x < 0); }

__global__ void count_angles(const float* __restrict__ points, const float* __restrict__ normals, int pitch, const int* __restrict__ rows, int total,
                             int neighbors, int bins, float* out) {
  const i64 item = thread_index();
  if (item >= total) return;
  const float *point = points + 3 * item, *own = normals + pitch * item;
  float *counts = out + 3 * bins * item, rises = 0;
  for (int bin = 0; bin < 3 * bins; bin++) counts[bin] = 0;
  for (int pass = 0; pass < 2; pass++)  // the first finds the side that the neighbours lie on
    for (int i = 0; i < neighbors; i++) {
      const i64 row = rows[item * neighbors + i];
      const float line[3] = {points[3 * row] - point[0], points[3 * row + 1] - point[1], points[3 * row + 2] - point[2]}, rise = dot3(line, own);
      if (pass == 0) {
        rises += rise;
        continue;
      }
      const float *other = normals + pitch * row, bend = dot3(own, other), side = sign_of(rises) / (sqrtf(dot3(line, line)) + 1e-9f);
      const float angles[3] = {(1 + side * rise) / 2, (1 + side * sign_of(bend) * dot3(line, other)) / 2, sqrtf(1.0001f - bend * bend)};
#pragma unroll
      for (int kind = 0; kind < 3; kind++) counts[kind * bins + (int)fminf(fmaxf(angles[kind] * bins, 0.f), bins - 1)]++;
    }
}
