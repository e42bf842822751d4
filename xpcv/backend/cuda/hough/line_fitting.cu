#include "hough/line_fitting.cuh"

enum Column { INTERCEPT, SLOPE, RHO, THETA, VOTES, BACKGROUND, SOLID };

__device__ inline double snapped(double value) { return rint(value * (1 << FRACTION_BITS)) / (1 << FRACTION_BITS); }

// A block of 32 x SAMPLES makes all the fits of one line. Warps take pieces in turn, with a lane for each step,
// and at the end each finds one sample. `fills` has room for every piece of every line.
__global__ void follow_tracks(const u8* __restrict__ codes, int height, int width, const int* __restrict__ votes, int angles, int bins,
                              const int* __restrict__ peaks, int per_image, const double* __restrict__ starts, int beside_start,
                              int beside_stop, const i64* __restrict__ tolerances, int rounds, int spread, u8* fills, bool* steeps,
                              double* columns, double* samples) {
  __shared__ double partial[SAMPLES][7];
  const i64 line = blockIdx.x, image = line / per_image;
  const int lane = threadIdx.x, warp = threadIdx.y, peak = peaks[line], angle = max(peak, 0) / bins, bin = max(peak, 0) % bins;
  const double* start = starts + 5 * angle;
  const bool steep = start[0] > 0;
  Path path(steep, height, width, spread);
  codes += image * height * width;
  const int pieces = peak < 0 ? 0 : (path.steps + PIECE - 1) / PIECE;
  u8* filled = fills + line * ((max(height, width) + PIECE - 1) / PIECE);
  double intercept = peak < 0 ? -1e9 : start[1] + start[2] * bin, slope = start[3], support = 0, squares = 0;
  for (int round = 0; pieces && round < rounds; round++) {
    path.aim(steep, intercept, slope);
    double sums[7] = {0, 0, 0, 0, 0, 0, 0};  // weighted 1, t, v, t t and t v; the support; its squares by piece
    for (int piece = warp; piece < pieces; piece += SAMPLES) {
      const i64 t = (i64)piece * PIECE + lane;
      const Hits hits = path.hits_at(codes, t, tolerances[round]);
      const int fill = __popc(__ballot_sync(ALL_LANES, hits.number > 0));
      if (lane == 0) filled[piece] = fill;
      if (hits.number == 0) continue;
      const double n = fill * fill * fill * hits.number, v = fill * fill * fill * hits.offset;
      sums[0] += n, sums[1] += n * t, sums[2] += v, sums[3] += n * t * t, sums[4] += v * t, sums[5] += 1, sums[6] += fill;
    }
#pragma unroll
    for (int i = 0; i < 7; i++) {
      const double sum = warp < pieces ? warp_sum(sums[i]) : 0;
      if (lane == 0) partial[warp][i] = sum;
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 7; i++) {
      sums[i] = 0;
      for (int other = 0; other < SAMPLES; other++) sums[i] += partial[other][i];
    }
    __syncthreads();
    const double n = fmax(sums[0], 1.0), t = sums[1] / n, v = sums[2] / n, variance = sums[3] / n - t * t;
    if (variance > 0.1) {
      slope = snapped(fmin(fmax((sums[4] / n - t * v) / variance, -2.0), 2.0));
      intercept = snapped(v - slope * t);
    }
    support = round > 0 && round == rounds - 1 ? fmin(support, sums[5]) : sums[5], squares = sums[6];
  }

  double2 sample = {0, 0};
  if (pieces) {
    const i64 wanted = (i64)squares * (2 * warp + 1);
    i64 piece = 0;
    for (i64 running = filled[0] * filled[0]; running * (2 * SAMPLES) < wanted; running += filled[piece] * filled[piece]) piece++;
    const i64 t = piece * PIECE + lane;
    const Hits hits = path.hits_at(codes, t, tolerances[rounds - 1]);
    const double n = max(warp_sum(hits.number), 1);
    sample = {warp_sum(hits.number * t) / n, warp_sum(hits.offset) / n};
  }
  if (lane > 0) return;
  double* point = samples + (line * SAMPLES + warp) * 2;
  point[steep] = sample.x, point[!steep] = sample.y;

  // Three of the warps share the rest.
  auto column = [&](Column which) -> double& { return columns[(i64)which * gridDim.x + line]; };
  if (warp == 0) {
    constexpr double PI = 3.141592653589793;
    const bool flipped = steep && slope > 0;
    steeps[line] = steep, column(INTERCEPT) = intercept, column(SLOPE) = slope, column(VOTES) = support;
    column(RHO) = (flipped ? -intercept : intercept) / sqrt(1 + slope * slope);
    column(THETA) = steep ? (flipped ? PI : 0.0) - atan(slope) : PI / 2 + atan(slope);
  } else if (warp == 1) {
    const int* row = votes + (image * angles + angle) * bins;
    i64 before = 0, after = 0;
    for (int i = beside_start; i < beside_stop; i++) before += row[max(bin - i, 0)], after += row[min(bin + i, bins - 1)];
    column(BACKGROUND) = start[4] * max(before, after);
  } else if (warp == 2) {
    int best = 0, running = 0;
    for (int piece = 0; piece < pieces; piece++) running = max(running + 2 * filled[piece] - PIECE, 0), best = max(best, running);
    column(SOLID) = best;
  }
}
