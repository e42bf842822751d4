#include "common/common.cuh"

struct Parabola { float value, slope, bend; };
__device__ inline Parabola parabola(float before, float middle, float after, float t) {
  const float slope = 0.5f * (after - before), bend = after + before - 2 * middle;
  return {middle + (slope + 0.5f * bend * t) * t, slope + bend * t, bend};
}
__device__ inline Parabola parabola(const float* three, float t) { return parabola(three[0], three[1], three[2], t); }

// The op refine_cubes, for one cube whose centre is 1. `top` gets x, y, the layer and the value.
__device__ inline bool refine(const float* cube, float edge_ratio, float* top) {
  float x = 0, y = 0, s = 0, dx, dy, ds;
  for (int step = 0; step < 3; step++) {
    float level[3], slope_x[3], slope_y[3], bend_x[3], bend_y[3], twist[3];
#pragma unroll
    for (int i = 0; i < 3; i++) {
      const Parabola a = parabola(cube + 9 * i, x), b = parabola(cube + 9 * i + 3, x), c = parabola(cube + 9 * i + 6, x);
      const Parabola down = parabola(a.value, b.value, c.value, y), across = parabola(a.slope, b.slope, c.slope, y);
      level[i] = down.value, slope_y[i] = down.slope, bend_y[i] = down.bend;
      slope_x[i] = across.value, twist[i] = across.slope, bend_x[i] = parabola(a.bend, b.bend, c.bend, y).value;
    }
    const Parabola f = parabola(level, s), gx = parabola(slope_x, s), gy = parabola(slope_y, s);
    const float xx = parabola(bend_x, s).value, yy = parabola(bend_y, s).value, xy = parabola(twist, s).value;
    const float planar = xx * yy - xy * xy;
    if (step == 0 && !((xx + yy) * (xx + yy) * edge_ratio < (edge_ratio + 1) * (edge_ratio + 1) * planar)) return false;
    const float lean_x = (yy * gx.slope - xy * gy.slope) / planar, lean_y = (xx * gy.slope - xy * gx.slope) / planar;
    ds = (lean_x * gx.value + lean_y * gy.value - f.slope) / (f.bend - lean_x * gx.slope - lean_y * gy.slope);
    dx = (xy * gy.value - yy * gx.value) / planar - lean_x * ds, dy = (xy * gx.value - xx * gy.value) / planar - lean_y * ds;
    x = fminf(fmaxf(x + dx, -1.f), 1.f), y = fminf(fmaxf(y + dy, -1.f), 1.f), s = fminf(fmaxf(s + ds, -1.f), 1.f);
    top[3] = f.value + 0.5f * (gx.value * dx + gy.value * dy + f.slope * ds);
  }
  top[0] = x, top[1] = y, top[2] = s;
  return dx * dx + dy * dy + ds * ds < 0.01f && fabsf(x) < 1 && fabsf(y) < 1 && fabsf(s) < 1;
}

// Blocks are 32 x 8. The five differences over a tile and its rim are taken once, into shared memory.
// `count` goes on rising when the lists are full, so that the host learns how much room they need.
__global__ void collect_extrema(const float* __restrict__ base, const float* __restrict__ inner, const float* __restrict__ fourth,
                                const float* __restrict__ fifth, int images, int height, int width, const float* __restrict__ floor,
                                float edge_ratio, int margin, i64 first_key, u64* count, i64 capacity, i64* keys, float* rows) {
  __shared__ float differences[5][10][34];
  const Tile tile = find_tile(height, width, 8, 32);
  const i64 layer_size = (i64)images * height * width;
  for (int i = threadIdx.y * 32 + threadIdx.x; i < 10 * 34; i += 256) {
    const int x = min(max(tile.x + i % 34 - 1, 0), width - 1), y = min(max(tile.y + i / 34 - 1, 0), height - 1);
    const i64 at = (tile.image * height + y) * width + x;
    const float values[6] = {base[at], inner[at], inner[layer_size + at], inner[2 * layer_size + at], fourth[at], fifth[at]};
#pragma unroll
    for (int layer = 0; layer < 5; layer++) differences[layer][i / 34][i % 34] = values[layer + 1] - values[layer];
  }
  __syncthreads();

  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x < margin || x >= width - margin || y < margin || y >= height - margin) return;
  for (int layer = 0; layer < 3; layer++) {
    auto at = [&](int i) { return differences[layer + i / 9][threadIdx.y + i / 3 % 3][threadIdx.x + i % 3]; };
    const float own = at(13), size = fabsf(own), sign = own < 0 ? -1.f : 1.f;
    bool leads = size > floor[tile.image];
#pragma unroll
    for (int i = 0; i < 27; i++) leads = leads && (i < 13 ? size > sign * at(i) : size >= sign * at(i));
    if (!leads) continue;
    float cube[27], top[4];
#pragma unroll
    for (int i = 0; i < 27; i++) cube[i] = at(i) / own;
    if (!refine(cube, edge_ratio, top)) continue;
    const i64 slot = atomicAdd(count, 1ull);
    if (slot >= capacity) continue;
    keys[slot] = first_key + layer * layer_size + (tile.image * height + y) * width + x;
    for (int i = 0; i < 4; i++) rows[4 * slot + i] = i < 3 ? top[i] : top[i] * own;
  }
}
