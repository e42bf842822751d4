#include "fit/two_views.cuh"

// Enters a point's cell in an open-addressed table that starts as zeros, and says whether it is new.
__device__ inline bool enter_cell(u64* table, i64 size, const double* point, double cell) {
  u64 key = 1;
  for (int axis = 0; axis < 2; axis++) key = key << 20 | ((i64)fmin(fmax(floor(point[axis] / cell + 0.37), -1e15), 1e15) & 0xfffff);
  for (i64 at = scramble((u32)(key ^ key >> 17)) % size;; at = (at + 1) % size) {
    const u64 found = atomicCAS(table + at, 0ull, key);
    if (found == 0 || found == key) return found == 0;
  }
}

// One block of 256 threads, each with a run of the matches. `rows` gets the inliers' numbers, in order.
__global__ void describe_matches(const double* __restrict__ points, i64 total, int kind, const double* __restrict__ model,
                                 const double* __restrict__ before, double threshold, bool* inliers, i64* rows, u64* tables, double* out) {
  __shared__ double parts[256][5], sums[5];
  __shared__ int tallies[3];
  const i64 first = total * threadIdx.x / 256, last = total * (threadIdx.x + 1) / 256;
  const double limit = threshold * threshold;
  double own[5] = {};
  for (i64 row = first; row < last; row++) {
    const double error = squared_residual(kind, model, points + 4 * row, 4);
    const bool fits = inliers[row] = error < limit;
    own[1] += fits != (squared_residual(kind, before, points + 4 * row, 4) < limit), own[2] += !fits && error < 64 * limit;
    if (fits) own[0]++, own[3] += error, own[4] = fmax(own[4], error);
  }
  for (int i = 0; i < 5; i++) parts[threadIdx.x][i] = own[i];
  if (threadIdx.x < 3) tallies[threadIdx.x] = 0;
  __syncthreads();
  if (threadIdx.x < 5) {
    double sum = 0;
    for (int thread = 0; thread < 256; thread++) {
      const double part = parts[thread][threadIdx.x];
      parts[thread][threadIdx.x] = sum;
      sum = threadIdx.x == 4 ? fmax(sum, part) : sum + part;
    }
    out[threadIdx.x] = sums[threadIdx.x] = sum;
  }
  __syncthreads();
  const double precision = fmin(3 * sqrt(sums[4]) + 1e-6 * threshold, threshold);
  for (i64 row = first, at = parts[threadIdx.x][0]; row < last; row++)
    if (inliers[row]) {
      rows[at++] = row;
      for (int side = 0; side < 2; side++)
        if (enter_cell(tables + side * 2 * total, 2 * total, points + 4 * row + 2 * side, precision)) atomicAdd(tallies + side, 1);
    }
  __syncthreads();
  if (threadIdx.x < 16) {
    const i64 count = sums[0];
    const double *a = points + 4 * rows[threadIdx.x * count / 48], *b = points + 4 * rows[(threadIdx.x + 16) * count / 48],
                 *c = points + 4 * rows[(threadIdx.x + 32) * count / 48];
    const double x = b[2] - a[2], y = b[3] - a[3], u = c[2] - a[2], v = c[3] - a[3];
    const double longest = fmax(fmax(x * x + y * y, u * u + v * v), (x - u) * (x - u) + (y - v) * (y - v));
    if ((x * v - y * u) * (x * v - y * u) <= precision * precision * longest) atomicAdd(tallies + 2, 1);
  }
  __syncthreads();
  if (threadIdx.x == 0) out[5] = min(tallies[0], tallies[1]), out[6] = tallies[2];
}
