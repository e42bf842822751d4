#include "common/common.cuh"

// A block counts a run of one image in shared memory, so that few atomics reach the device's memory.
// Shared memory holds each bin's count and the sum of its steps' low bits, which a run cannot overflow.
__global__ void total_runs(const float* __restrict__ planes, const float* __restrict__ lows, const float* __restrict__ spans,
                           i64* totals, int pixels, float steps_per_span, int bins, int shift, int run) {
  extern __shared__ double room[];
  u32* local = (u32*)room;
  const Tile tile = find_tile(1, pixels, 1, run);
  const float low = lows[tile.image], span = spans[tile.image], scale = steps_per_span / fmaxf(span, 1e-30f);
  for (int i = threadIdx.x; i < 2 * bins; i += blockDim.x) local[i] = 0;
  __syncthreads();
  for (int i = threadIdx.x; i < min(run, pixels - tile.x); i += blockDim.x) {
    const float value = planes[tile.image * pixels + tile.x + i];
    if (!(fabsf(value) <= LARGEST)) continue;
    const u32 step = (u32)fminf(fmaxf((value - low + span) * scale, 0.f), (float)((bins << shift) - 1));
    atomicAdd(local + (step >> shift), 1u);
    atomicAdd(local + bins + (step >> shift), step & (1u << shift) - 1);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < bins; i += blockDim.x) {
    if (local[i] == 0) continue;
    u64* own = (u64*)totals + 2 * (tile.image * bins + i);
    atomicAdd(own, (u64)local[i]);
    atomicAdd(own + 1, ((u64)local[i] * i << shift) + local[bins + i]);
  }
}

// A warp for each image. Each lane takes a stretch of the bins.
__global__ void best_split(const i64* __restrict__ totals, const float* __restrict__ span, float* out, int bins, float per_span, double tie) {
  totals += (i64)blockIdx.x * bins * 2;
  const int lane = threadIdx.x, first = bins * lane / 32, last = bins * (lane + 1) / 32;
  i64 own[2] = {}, before[2] = {}, all[2] = {};
  for (int i = first; i < last; i++) own[0] += totals[2 * i], own[1] += totals[2 * i + 1];
  for (int other = 0; other < 32; other++)
#pragma unroll
    for (int k = 0; k < 2; k++) {
      const i64 sum = __shfl_sync(ALL_LANES, own[k], other);
      all[k] += sum, before[k] += other < lane ? sum : 0;
    }
  const auto each_split = [&](auto visit) {
    double weight = before[0], moment = before[1];
    for (int i = first; i < last; i++) {
      weight += totals[2 * i], moment += totals[2 * i + 1];
      const double pairs = weight * (all[0] - weight), difference = all[1] * weight - moment * all[0];
      visit(i, pairs > 0 ? difference * difference / pairs : 0);
    }
  };
  double best = 0;
  each_split([&](int, double variance) { best = fmax(best, variance); });
  best = warp_max(best);
  int split = bins, next = bins;
  each_split([&](int i, double variance) { split = variance >= best * tie ? min(split, i) : split; });
  split = warp_min(split);
  for (int i = last - 1; i >= max(first, split + 1); i--) next = totals[2 * i] ? i : next;
  next = warp_min(next);
  if (lane == 0) out[blockIdx.x] = best > 0 ? (0.5f * (split + next + 1) / per_span - 1) * span[blockIdx.x] : infinity();
}

// Sauvola's planes, (3, B, H, W): whether a pixel is known, its value from black to white, and the square of that.
__global__ void scale_pixels(const float* __restrict__ planes, const float* __restrict__ low, const float* __restrict__ high, float* out,
                             i64 total, int pixels) {
  const i64 index = thread_index();
  if (index >= total) return;
  const float black = fminf(low[index / pixels], 0), white = high[index / pixels] - black;
  const bool known = fabsf(planes[index]) <= LARGEST;
  const float value = known ? (planes[index] - black) / (white > 0 ? white : 1) : 0;
  out[index] = known, out[total + index] = value, out[2 * total + index] = value * value;
}

__global__ void compare_pixels(const float* __restrict__ scaled, const float* __restrict__ means, bool* out, i64 total, float k) {
  const i64 index = thread_index();
  if (index >= total) return;
  const float mean = means[total + index] / means[index];
  const float deviation = sqrtf(fmaxf(means[2 * total + index] / means[index] - mean * mean, 0));
  out[index] = scaled[index] != 0 && scaled[total + index] > mean * (1 + k * (2 * deviation - 1));
}
