#include "hough/directions.cuh"

constexpr int FRACTION_BITS = 24, PIECE = 32, SAMPLES = 8;
constexpr double ONE = 1 << FRACTION_BITS, DEGREES = 57.29577951308232;

struct Path { const u8* image; i64 intercept, slope, reach; int steps, across, along_stride, stride, degrees, spread; };
struct Hits { int number; i64 offset; };

// How many pixels support a line at step t, and the sum of their v.
__device__ inline Hits hits_at(const Path& path, i64 t) {
  Hits hits = {0, 0};
  if (t >= path.steps) return hits;
  const i64 center = path.intercept + path.slope * t;
  const i64 high = min((center + path.reach) >> FRACTION_BITS, (i64)path.across - 1);
  for (i64 v = max(-((path.reach - center) >> FRACTION_BITS), (i64)0); v <= high; v++)
    if (agrees(path.image[t * path.along_stride + v * path.stride], path.degrees, path.spread)) hits.number++, hits.offset += v;
  return hits;
}

// A block of 32 x SAMPLES makes all the fits of one line. Warps take pieces in turn, with a lane for each step,
// and at the end each finds one sample. `fills` has room for every piece of every line.
__global__ void follow_tracks(const u8* __restrict__ codes, const bool* __restrict__ steeps,
                              const double* __restrict__ intercepts, const double* __restrict__ slopes,
                              const i64* __restrict__ reaches, int rounds, int spread, int per_image, int height,
                              int width, u8* fills, double* fits, double* samples) {
  __shared__ double partial[SAMPLES][7];
  const i64 line = blockIdx.x;
  const int lane = threadIdx.x, warp = threadIdx.y;
  const bool steep = steeps[line];
  Path path = {codes + line / per_image * height * width, 0, 0, 0, steep ? height : width, steep ? width : height,
               steep ? width : 1, steep ? 1 : width, 0, spread};
  const int pieces = (path.steps + PIECE - 1) / PIECE;
  u8* filled = fills + line * ((max(height, width) + PIECE - 1) / PIECE);
  double intercept = intercepts[line], slope = slopes[line], total = 0;
  for (int round = 0; round < rounds; round++) {
    const double tilt = atan(slope) * DEGREES;
    path.degrees = (int)rint((steep ? 180 - tilt : 90 + tilt) + 1e-9 * DEGREES) % 180;
    path.intercept = (i64)rint(intercept * ONE), path.slope = (i64)rint(slope * ONE), path.reach = reaches[round];
    double sums[7] = {0, 0, 0, 0, 0, 0, 0};  // weighted 1, t, v, t t and t v; the support; its squares by piece
    for (int piece = warp; piece < pieces; piece += SAMPLES) {
      const i64 t = (i64)piece * PIECE + lane;
      const Hits hits = hits_at(path, t);
      const int fill = __popc(__ballot_sync(ALL_LANES, hits.number > 0));
      if (lane == 0) filled[piece] = fill;
      if (hits.number == 0) continue;
      const double n = fill * fill * fill * hits.number, v = fill * fill * fill * hits.offset;
      sums[0] += n, sums[1] += n * t, sums[2] += v, sums[3] += n * t * t, sums[4] += v * t, sums[5] += 1, sums[6] += fill;
    }
#pragma unroll
    for (int i = 0; i < 7; i++) {
      const double sum = warp_sum(sums[i]);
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
      slope = rint(fmin(fmax((sums[4] / n - t * v) / variance, -2.0), 2.0) * ONE) / ONE;
      intercept = rint((v - slope * t) * ONE) / ONE;
    }
    total = sums[6];
    double* fit = fits + line * (2 + rounds);
    if (lane == 0 && warp == 0) fit[0] = intercept, fit[1] = slope, fit[2 + round] = sums[5];
  }

  const i64 wanted = (i64)total * (2 * warp + 1);
  i64 piece = 0;
  for (i64 running = filled[0] * filled[0]; running * (2 * SAMPLES) < wanted; running += filled[piece] * filled[piece]) piece++;
  const i64 t = piece * PIECE + lane;
  const Hits hits = hits_at(path, t);
  const double n = max(warp_sum(hits.number), 1), sum_t = warp_sum(hits.number * t), sum_v = warp_sum(hits.offset);
  double* point = samples + (line * SAMPLES + warp) * 2;
  if (lane == 0) point[steep] = sum_t / n, point[!steep] = sum_v / n;
}

// A block for each image settles its lines in order. One that stays marks the samples it lends to later ones.
__global__ void settle_lines(const bool* __restrict__ alive, const double* __restrict__ equations,
                             const double* __restrict__ samples, u8* borrowed, bool* out, int count,
                             double distance, double cosine) {
  const i64 first = (i64)blockIdx.x * count, end = first + count;
  for (i64 line = first; line < end; line++) {
    const bool stays = alive[line] && 2 * __popc(borrowed[line]) <= SAMPLES;
    if (threadIdx.x == 0) out[line] = stays;
    if (!stays) continue;
    const double cos = equations[3 * line], sin = equations[3 * line + 1], rho = equations[3 * line + 2];
    for (i64 later = line + 1 + threadIdx.x; later < end; later += blockDim.x) {
      if (!(fabs(cos * equations[3 * later] + sin * equations[3 * later + 1]) > cosine)) continue;
      const double* points = samples + later * 2 * SAMPLES;
      int near = 0;
      for (int i = 0; i < SAMPLES; i++) near |= (fabs(points[2 * i] * cos + points[2 * i + 1] * sin - rho) < distance) << i;
      if (near) borrowed[later] |= near;
    }
    __syncthreads();
  }
}
