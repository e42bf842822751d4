#include "common/common.cuh"

constexpr int UNKNOWN = 65535, MAX_LEVELS = 1024, NO_KEY = 256 * MAX_LEVELS;
constexpr int SPARE = 1000;  // the cost of the levels that only fill up a warp

__device__ inline int lane_min(int value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_min_sync(ALL_LANES, value);
#else
  return warp_min(value);
#endif
}
__device__ inline int differing_bits(u32 a, u32 b) { return __popc((a ^ b) & 0xffffff); }

// Blocks of 32 x 8 threads blur a tile of 32 x 16 pixels and its margin in shared memory. Grid y is the side.
// Every block judges the noise for itself, from the same few samples, which spares a launch.
__global__ void census_tiles(const float* __restrict__ left, const float* __restrict__ right, const float* __restrict__ left_span,
                             const float* __restrict__ right_span, u32* codes, int count, int height, int width, Values<float, 3> taps,
                             Values<float, 3> noise, float tie, float edge) {
  __shared__ float blurred[20][36];
  __shared__ int rough[8];
  const Tile tile = find_tile(height, width, 16, 32);
  const auto is_rough = [&](const float* planes, float span) {
    const int y = (int)((2 * (2 * threadIdx.y + threadIdx.x / 16) + 1) * (i64)height / 32), x = (int)((2 * (threadIdx.x % 16) + 1) * (i64)width / 32);
    const float* row = planes + (tile.image * height + y) * width;
    const auto down = [&](int at) { return row[at - (y > 0 ? width : 0)] + row[at + (y + 1 < height ? width : 0)] - 2 * row[at]; };
    return fabsf(down(max(x - 1, 0)) + down(min(x + 1, width - 1)) - 2 * down(x)) > 6 * (noise[0] * span);
  };
  const int in_warp = warp_sum(is_rough(left, left_span[tile.image]) + is_rough(right, right_span[tile.image]));
  if (threadIdx.x == 0) rough[threadIdx.y] = in_warp;
  __syncthreads();
  const float weight = fminf((warp_sum(threadIdx.x < 8 ? rough[threadIdx.x] : 0) / 512.f - noise[1]) / (noise[2] - noise[1]), 1.f);
  const float* image = (blockIdx.y ? right : left) + tile.image * height * width;
  const float span = (blockIdx.y ? right_span : left_span)[tile.image];
  for (int i = threadIdx.y * 32 + threadIdx.x; i < 20 * 36; i += 256) {
    const int y = min(max(tile.y + i / 36 - 2, 0), height - 1), x = min(max(tile.x + i % 36 - 2, 0), width - 1);
    const float *above = image + max(y - 1, 0) * width, *row = image + y * width, *below = image + min(y + 1, height - 1) * width;
    const auto down = [&](int at) { return taps[1] * row[at] + taps[0] * (above[at] + below[at]); };
    float value = row[x];
    if (weight > 0) value += __fmul_rn(taps[1] * down(x) + taps[0] * (down(max(x - 1, 0)) + down(min(x + 1, width - 1))) - value, weight);
    blurred[i / 36][i % 36] = value;
  }
  __syncthreads();
  for (int y = threadIdx.y, x = threadIdx.x; y < 16 && tile.y + y < height && tile.x + x < width; y += 8) {
    const float own = blurred[y + 2][x + 2], level = own + __fmul_rn(tie, span);
    u32 code = (u32)(own - own != 0) << 26 | (u32)(fabsf(blurred[y + 1][x + 2] - own) > edge * span) << 25 |
               (u32)(fabsf(blurred[y + 2][x + 1] - own) > edge * span) << 24;
#pragma unroll
    for (int at = 0; at < 25; at++)
      if (at != 12) code |= (u32)(blurred[y + at / 5][x + at % 5] > level) << (at - (at > 12));
    codes[(((i64)blockIdx.y * count + tile.image) * height + tile.y + y) * width + tile.x + x] = code;
  }
}

// A lane's levels of one pixel, which are loaded and stored as whole words.
template <int PER> struct alignas(PER < 16 ? PER : 16) Costs { u8 level[PER]; };

// All that one step of a path reads. It is fetched a step ahead, since the steps depend on each other.
template <int PER> struct Step { u32 own, edges, others[PER]; };

// A block follows one row or column, with a warp for each direction and PER levels in each lane. The warps
// store their costs until they meet, and from there add to the other's, so rows and columns need one volume each.
template <int PER>
__global__ void __launch_bounds__(64) follow_paths(const u32* __restrict__ left, const u32* __restrict__ right, u8* totals, int count, int height,
                                                   int width, int levels, int step, int jump, int at_edge, int beyond) {
  const int lane = threadIdx.x % 32, line = blockIdx.x % (height + width);
  const bool back = threadIdx.x >= 32, is_row = line < height;
  const int length = is_row ? width : height, stride = (is_row ? 1 : width) * (back ? -1 : 1), edge_bit = is_row ? 24 : 25;
  const int halfway = (length + !back) / 2, step_x = !is_row ? 0 : back ? -1 : 1;
  int x = !is_row ? line - height : back ? width - 1 : 0;
  i64 pixel = ((i64)(blockIdx.x / (height + width)) * height + (is_row ? line : back ? height - 1 : 0)) * width + x;
  Costs<PER>* volume = (Costs<PER>*)totals + (is_row ? (i64)count * height * width * 32 : 0) + lane;

  const auto fetch = [&](i64 at, int column, u32 before) {
    Step<PER> found;
    found.own = left[at], found.edges = back ? before : found.own;  // an edge is marked on the later pixel
#pragma unroll
    for (int i = 0; i < PER; i++) found.others[i] = right[at - min(lane * PER + i, column)];
    return found;
  };
  Step<PER> next = fetch(pixel, x, 0);
  int path[PER] = {}, least = 0, done = 0;
  for (int adding = 0; adding < 2; adding++) {
    for (const int stop = adding ? length : halfway; done < stop; done++, pixel += stride, x += step_x) {
      const Step<PER> now = next;
      if (done + 1 < length) next = fetch(pixel + stride, x + step_x, now.own);
      Costs<PER> sums = {};
      if (adding) sums = volume[pixel * 32];
      const int penalty = now.edges >> edge_bit & 1 ? at_edge : jump;
      int lower = __shfl_up_sync(ALL_LANES, path[PER - 1], 1), above = __shfl_down_sync(ALL_LANES, path[0], 1), lowest = SPARE;
      if (lane == 0) lower = SPARE;
      if (lane == 31) above = SPARE;
#pragma unroll
      for (int i = 0; i < PER; i++) {
        const int level = lane * PER + i, own = path[i], higher = i + 1 < PER ? path[(i + 1) % PER] : above;
        const int cost = level >= levels ? SPARE : level > x ? beyond : differing_bits(now.own, now.others[i]);
        path[i] = cost + min(min(own, min(lower, higher) + step) - least, penalty);
        lower = own, lowest = min(lowest, path[i]), sums.level[i] += path[i];
      }
      volume[pixel * 32] = sums;
      least = lane_min(lowest);
    }
    __syncthreads();
  }
}

// A block takes a row, and each warp a stretch of it from right to left. A key is sum * MAX_LEVELS + level.
// A right pixel meets one level less at each step, so its least key so far moves down the lanes with it.
template <int PER>
__global__ void __launch_bounds__(256) pick_winners(const u32* __restrict__ left, const u8* __restrict__ totals, int* scratch, u16* out, i64 pixels,
                                                    int width, int levels, int step) {
  const int lane = threadIdx.x % 32, stretch = (width + 7) / 8, first = threadIdx.x / 32 * stretch;
  const i64 row = (i64)blockIdx.x * width;
  const Costs<PER>* volume = (const Costs<PER>*)totals + row * 32 + lane;
  int *winners = scratch + 2 * row, *right_keys = winners + width, rivals[PER];
  for (int x = threadIdx.x; x < width; x += 256) right_keys[x] = NO_KEY;
  __syncthreads();
#pragma unroll
  for (int i = 0; i < PER; i++) rivals[i] = NO_KEY;
#pragma unroll 2
  for (int x = min(first + stretch, width) - 1; x >= first; x--) {
    const Costs<PER> down = volume[(i64)x * 32], across = volume[(pixels + x) * 32];
    int best = NO_KEY;
#pragma unroll
    for (int i = 0; i < PER; i++) {
      const int level = lane * PER + i, key = level < levels ? (down.level[i] + across.level[i]) * MAX_LEVELS + level : NO_KEY;
      best = min(best, key), rivals[i] = min(rivals[i], key);
    }
    best = lane_min(best);
    if (lane == 0) winners[x] = best, atomicMin(right_keys + x, rivals[0]);
    const int entering = __shfl_down_sync(ALL_LANES, rivals[0], 1);
#pragma unroll
    for (int i = 1; i < PER; i++) rivals[i - 1] = rivals[i];
    rivals[PER - 1] = lane == 31 ? NO_KEY : entering;
  }
#pragma unroll
  for (int i = 0; i < PER; i++)
    if (first < width && lane * PER + i < first) atomicMin(right_keys + first - 1 - lane * PER - i, rivals[i]);
  __syncthreads();
  for (int x = threadIdx.x; x < width; x += 256) {
    const int level = winners[x] % MAX_LEVELS;
    const auto total = [&](int at) { return totals[(row + x) * 32 * PER + at] + totals[(pixels + row + x) * 32 * PER + at]; };
    int part = 0;
    if (level > 0 && level < levels - 1) {
      const int before = total(level - 1), after = total(level + 1);
      const int rise = max(max(before, after) - winners[x] / MAX_LEVELS - 3 * step, max(abs(before - after), 8));
      part = (16 * (before - after) + 17 * rise) / (2 * rise) - 8;
    }
    const bool agreed = level <= x && abs(__ldcg(right_keys + x - level) % MAX_LEVELS - level) <= 1 && !(left[row + x] >> 26);
    out[row + x] = agreed ? 16 * level + part : UNKNOWN;
  }
}

// A block takes a row. One warp then fills its gaps, 32 pixels at a time, there and back.
__global__ void clean_rows(const u32* __restrict__ left, const u32* __restrict__ right, const u16* __restrict__ matches, u16* kept, u16* filled,
                           u8* shared, int height, int width, int highest, int min_agreeing, int spacing, int tolerance) {
  const int y = blockIdx.x % height, lane = threadIdx.x, pieces = (width + 31) / 32;
  const i64 row = (i64)blockIdx.x * width;
  for (int x = threadIdx.x; x < width; x += blockDim.x) {
    const int own = matches[row + x], level = (own + 8) / 16;
    int agreeing = 0;
    for (int down = -2; down <= 2; down++) {
      const u16* line = matches + row + (min(max(y + down * spacing, 0), height - 1) - y) * width;
#pragma unroll
      for (int across = -2; across <= 2; across++) agreeing += abs(line[min(max(x + across * spacing, 0), width - 1)] - own) <= tolerance;
    }
    const int value = kept[row + x] = agreeing > min_agreeing ? own : UNKNOWN;
    const auto differing = [&](int at) { return differing_bits(left[row + x], right[row + max(at, 0)]); };
    const int here = differing(x - level);
    shared[row + x] = value != UNKNOWN && (level < highest || here < differing(x - level - 1)) ? 240 - 10 * here : 120;
  }
  __syncthreads();
  for (int back = 0; back < 2 && lane < 32; back++) {
    int carried = UNKNOWN;
    for (int piece = 0; piece < pieces; piece++) {
      const int x = 32 * (back ? pieces - 1 - piece : piece) + lane, own = x < width ? kept[row + x] : UNKNOWN;
      const u32 known = __ballot_sync(ALL_LANES, own != UNKNOWN) & (back ? ALL_LANES << lane : ALL_LANES >> (31 - lane));
      const int nearest = __shfl_sync(ALL_LANES, own, known ? back ? __ffs(known) - 1 : 31 - __clz(known) : 0);
      int value = known ? nearest : carried;
      carried = __shfl_sync(ALL_LANES, value, back ? 0 : 31);
      if (x >= width) continue;
      if (back) value = min(value, (int)filled[row + x]);
      filled[row + x] = back && value == UNKNOWN ? 0 : value;
    }
  }
}

// Blocks of 32 x 8 threads sum the windows of a tile of 32 x 32 pixels: running sums down, then across.
template <int WINDOW>
__global__ void rate_tiles(const float* __restrict__ planes, const float* __restrict__ span, const u16* __restrict__ smoothed,
                           const u16* __restrict__ kept, const u8* __restrict__ shared, float* values, bool* valid, float* confidence,
                           int height, int width, int chance, int enough) {
  constexpr int WIDE = 32 + WINDOW - 1;
  __shared__ int columns[32][WIDE];
  const Tile tile = find_tile(height, width, 32, 32);
  const i64 origin = tile.image * height * width;
  for (int i = threadIdx.y * 32 + threadIdx.x; i < 4 * WIDE; i += 256) {
    const u8* column = shared + origin + border_index(tile.x + i % WIDE - WINDOW / 2, width, MIRROR);
    const auto at = [&](int y) { return column[border_index(tile.y + y - WINDOW / 2, height, MIRROR) * width]; };
    const int top = i / WIDE * 8;
    int sum = 0;
    for (int y = top; y < top + WINDOW - 1; y++) sum += at(y);
    for (int y = top; y < top + 8; y++) columns[y][i % WIDE] = sum += at(y + WINDOW - 1), sum -= at(y);
  }
  __syncthreads();
  for (int y = threadIdx.y, x = threadIdx.x; y < 32 && tile.y + y < height && tile.x + x < width; y += 8) {
    const i64 pixel = origin + (tile.y + y) * width + tile.x + x;
    int sum = 0;
#pragma unroll
    for (int i = 0; i < WINDOW; i++) sum += columns[y][x + i];
    const int mean = kept[pixel] != UNKNOWN && span[tile.image] > 0 ? (2 * sum + WINDOW * WINDOW) / (2 * WINDOW * WINDOW) : chance;
    values[pixel] = planes[pixel] - planes[pixel] == 0 ? smoothed[pixel] / 16.f : not_a_number();
    valid[pixel] = mean > enough;
    confidence[pixel] = min(max(mean - chance, 0), 2 * (enough - chance)) * (0.5f / (enough - chance));
  }
}
