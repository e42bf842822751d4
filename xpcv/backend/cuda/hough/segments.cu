#include "hough/line_fitting.cuh"

// A warp for each line. A ballot shows which of 32 steps have support, and every lane reads the same runs from it;
// the lanes then share the steps of each run that is long enough.
__global__ void trace_lines(const u8* __restrict__ codes, int lines_each, int height, int width, const bool* __restrict__ steeps,
                            const double* __restrict__ intercepts, const double* __restrict__ slopes, i64 tolerance, i64 surroundings,
                            int spread, int min_steps, double max_gap, int slots, i64* runs, i64* lines) {
  const i64 line = blockIdx.x;
  const int lane = threadIdx.x;
  codes += line / lines_each * height * width;
  Path path(steeps[line], height, width, spread);
  path.aim(steeps[line], intercepts[line], slopes[line]);
  if (lane < 4) lines[4 * line + lane] = lane == 0 ? steeps[line] : lane == 1 ? path.intercept : lane == 2 ? path.slope : path.degrees;
  runs += line * slots * 9;
  for (int i = lane; i < slots * 9; i += 32) runs[i] = 0;
  __syncwarp();

  auto record = [&](int first, int last) {
    if (first < 0 || last - first + 1 < min_steps) return;
    i64 sums[7] = {};
    for (i64 t = lane; t <= last - first; t += 32) {
      const Hits hits = path.hits_at(codes, first + t, tolerance);
      sums[0] += hits.number > 0, sums[1] += hits.number, sums[2] += hits.number * t, sums[3] += hits.offset;
      sums[4] += hits.number * t * t, sums[5] += hits.offset * t, sums[6] += path.hits_at(codes, first + t, surroundings).number;
    }
    i64* run = runs + first / min_steps * 9;
#pragma unroll
    for (int i = 0; i < 7; i++) {
      const i64 sum = warp_sum(sums[i]);
      if (lane == 0) run[2 + i] = sum;
    }
    if (lane == 0) run[0] = first, run[1] = last;
  };
  const double step_length = sqrt(1 + slopes[line] * slopes[line]);
  int first = -1, last = -1;
  for (int start = 0; start < path.steps; start += 32)
    for (u32 filled = __ballot_sync(ALL_LANES, path.hits_at(codes, start + lane, tolerance).number > 0); filled; filled &= filled - 1) {
      const int t = start + __ffs(filled) - 1;
      if (first < 0 || (t - last - 1) * step_length > max_gap) record(first, last), first = t;
      last = t;
    }
  record(first, last);
}

// A warp for each run. Runs may share pixels, so each clears its own byte of a word atomically.
__global__ void erase_pixels(const u8* __restrict__ codes, int height, int width, const i64* __restrict__ runs, i64 tolerance, int spread,
                             u8* out) {
  const i64* run = runs + 7 * (i64)blockIdx.x;
  const i64 first = run[6] * height * width;
  Path path(run[0], height, width, spread);
  path.intercept = run[1], path.slope = run[2], path.degrees = (int)run[3];
  for (i64 t = run[4] + threadIdx.x; t <= run[5]; t += 32)
    path.for_each_hit(codes + first, t, tolerance,
                      [&](i64, i64 index) { atomicAnd((u32*)out + (first + index) / 4, ~(255u << (first + index) % 4 * 8)); });
}
