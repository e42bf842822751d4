#include "common/common.cuh"

constexpr int UNKNOWN = 65535, MOST_LEVELS = 1024, NO_KEY = 256 * MOST_LEVELS;
constexpr int SPARE = 1000;  // the cost of the levels that only fill up a warp

__global__ void sign_pixels(const float* __restrict__ planes, u32* out, int height, int width, const float* __restrict__ tie,
                            const float* __restrict__ edge) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const float* image = planes + tile.image * height * width;
  const float own = image[y * width + x], level = own + tie[tile.image];
  u32 word = (u32)(own - own != 0) << 26 | (u32)(fabsf(image[max(y - 1, 0) * width + x] - own) > edge[tile.image]) << 25 |
             (u32)(fabsf(image[y * width + max(x - 1, 0)] - own) > edge[tile.image]) << 24;
#pragma unroll
  for (int at = 0; at < 25; at++)
    if (at != 12)
      word |= (u32)(image[min(max(y + at / 5 - 2, 0), height - 1) * width + min(max(x + at % 5 - 2, 0), width - 1)] > level) << at - (at > 12);
  out[(tile.image * height + y) * width + x] = word;
}

// One warp follows a column, or a row, there and back; each lane holds PER levels. Columns run first and
// leave their sums in `totals`. On its way back a row has all four, and picks the winners: the left's in
// sixteenths, and the right's as the least of sum * MOST_LEVELS + level. A right pixel meets one level less at
// each step, so its least so far moves down the lanes, and is final when it leaves level 0.
template <int PER, bool ROWS>
__global__ void follow_paths(const u32* __restrict__ left, const u32* __restrict__ right, i64 lines, int height, int width, int levels,
                             int step, int jump, int at_edge, int beyond, u8* totals, int* winners, int* keys) {
  const i64 line = thread_index() / 32;
  if (line >= lines) return;
  const int lane = threadIdx.x % 32, length = ROWS ? width : height, stride = ROWS ? 1 : width;
  const i64 origin = ROWS ? line * width : line / width * height * width + line % width;
  for (int back = 0; back < 2; back++) {
    int path[PER] = {}, least = 0, rivals[PER];
#pragma unroll
    for (int i = 0; i < PER; i++) rivals[i] = NO_KEY;
    for (int turn = 0; turn < length; turn++) {
      const int along = back ? length - 1 - turn : turn, x = ROWS ? along : line % width;
      const i64 pixel = origin + (i64)along * stride;
      const u32 word = left[pixel], marks = back && turn ? left[pixel + stride] : word;
      const int price = marks >> (ROWS ? 24 : 25) & 1 ? at_edge : jump;
      int lower = __shfl_up_sync(ALL_LANES, path[PER - 1], 1), above = __shfl_down_sync(ALL_LANES, path[0], 1);
      if (lane == 0) lower = SPARE;
      if (lane == 31) above = SPARE;
      int lowest = SPARE, best = NO_KEY, sums[PER];
#pragma unroll
      for (int i = 0; i < PER; i++) {
        const int level = lane * PER + i, own = path[i];
        const int cost = level >= levels ? SPARE : level > x ? beyond : __popc((word ^ right[pixel - level]) & 0xffffff);
        path[i] = cost + min(min(own, min(lower, i + 1 < PER ? path[i + 1 < PER ? i + 1 : i] : above) + step) - least, price);
        lower = own, lowest = min(lowest, path[i]);
        u8* total = totals + (pixel * PER + i) * 32 + lane;
        sums[i] = path[i] + (ROWS || back ? *total : 0);
        if (!ROWS || !back) *total = sums[i];
        else if (level < levels) {
          best = min(best, sums[i] * MOST_LEVELS + level);
          rivals[i] = min(rivals[i], sums[i] * MOST_LEVELS + level);
        }
      }
      least = warp_min(lowest);
      if (!ROWS || !back) continue;
      if (lane == 0) keys[pixel] = rivals[0];
      const int entering = __shfl_down_sync(ALL_LANES, rivals[0], 1);
#pragma unroll
      for (int i = 1; i < PER; i++) rivals[i - 1] = rivals[i];
      rivals[PER - 1] = lane == 31 ? NO_KEY : entering;
      best = warp_min(best);
      const int level = best % MOST_LEVELS;
      int before = 0, after = 0;
#pragma unroll
      for (int i = 0; i < PER; i++) {
        if (lane * PER + i == level - 1) before = sums[i];
        if (lane * PER + i == level + 1) after = sums[i];
      }
      before = __shfl_sync(ALL_LANES, before, max(level - 1, 0) / PER), after = __shfl_sync(ALL_LANES, after, (level + 1) / PER % 32);
      const int rise = max(max(before, after) - best / MOST_LEVELS - 3 * step, max(abs(before - after), 8));
      const int part = level > 0 && level < levels - 1 ? (16 * (before - after) + 17 * rise) / (2 * rise) - 8 : 0;
      if (lane == 0) winners[pixel] = (16 * level + part) * MOST_LEVELS + level;
    }
  }
}

__global__ void check_both_ways(const u32* __restrict__ left, const int* __restrict__ winners, const int* __restrict__ keys, i64 total, int width,
                                u16* out) {
  const i64 pixel = thread_index();
  if (pixel >= total) return;
  const int level = winners[pixel] % MOST_LEVELS;
  const bool agreed = level <= pixel % width && abs(keys[pixel - level] % MOST_LEVELS - level) <= 1 && !(left[pixel] >> 26);
  out[pixel] = agreed ? winners[pixel] / MOST_LEVELS : UNKNOWN;
}

__global__ void poll_neighbours(const u16* __restrict__ values, u16* out, int height, int width, int least, int spacing, int tolerance) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const u16* image = values + tile.image * height * width;
  const int own = image[y * width + x];
  int agreeing = 0;
  for (int down = -2; down <= 2; down++)
    for (int right = -2; right <= 2; right++)
      agreeing += abs(image[min(max(y + down * spacing, 0), height - 1) * width + min(max(x + right * spacing, 0), width - 1)] - own) <= tolerance;
  out[(tile.image * height + y) * width + x] = agreeing > least ? own : UNKNOWN;
}

__global__ void count_shared_bits(const u32* __restrict__ left, const u32* __restrict__ right, const u16* __restrict__ values, u8* out,
                                  int height, int width, int highest) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 row = (tile.image * height + y) * width;
  const int value = values[row + x], level = (value + 8) / 16;
  auto differing = [&](int at) { return __popc((left[row + x] ^ right[row + max(at, 0)]) & 0xffffff); };
  const int here = differing(x - level);
  out[row + x] = value != UNKNOWN && (level < highest || here < differing(x - level - 1)) ? 240 - 10 * here : 120;
}

// One warp takes a row, 32 pixels at a time, there and back.
__global__ void fill_rows(const u16* __restrict__ values, u16* out, i64 rows, int width) {
  const i64 row = thread_index() / 32;
  if (row >= rows) return;
  const int lane = threadIdx.x % 32, pieces = (width + 31) / 32;
  for (int back = 0; back < 2; back++) {
    int carried = UNKNOWN;
    for (int piece = 0; piece < pieces; piece++) {
      const int x = 32 * (back ? pieces - 1 - piece : piece) + lane, own = x < width ? values[row * width + x] : UNKNOWN;
      const u32 known = __ballot_sync(ALL_LANES, own != UNKNOWN) & (back ? ALL_LANES << lane : ALL_LANES >> 31 - lane);
      const int nearest = __shfl_sync(ALL_LANES, own, known ? back ? __ffs(known) - 1 : 31 - __clz(known) : 0);
      int value = known ? nearest : carried;
      carried = __shfl_sync(ALL_LANES, value, back ? 0 : 31);
      if (x >= width) continue;
      if (back) value = min(value, (int)out[row * width + x]);
      out[row * width + x] = back && value == UNKNOWN ? 0 : value;
    }
  }
}
