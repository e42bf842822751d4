#include "common/tiles.cuh"
#include "flow/constancy.cuh"

constexpr int R = 8, TILE_ROWS = 16, TILE_COLUMNS = 32, ROWS = TILE_ROWS + 2 * R, COLUMNS = TILE_COLUMNS + 2 * R, RUN = 4;

__device__ inline float2 solve(float a11, float a12, float a22, float b1, float b2, float2 old, float damping) {
  const float r1 = b1 - a11 * old.x - a12 * old.y, r2 = b2 - a12 * old.x - a22 * old.y;
  const float scale = 1 / determinant(a11, a12, a22, damping);
  return make_float2(old.x + ((a22 + damping) * r1 - a12 * r2) * scale, old.y + ((a11 + damping) * r2 - a12 * r1) * scale);
}

// A whole iteration in shared memory, for windows of radius R at most: warp, linearise, pool and solve.
__global__ void __launch_bounds__(256) step_tiles(const float* __restrict__ first, const float* __restrict__ second,
    const float* __restrict__ flows, float* out, int rows, int columns, int height, int width, Values<float, 4> constancy,
    Values<float, 9> taps, int radius, float damping) {
  __shared__ float2 pairs[(ROWS + 2) * (COLUMNS + 2)];
  __shared__ __align__(16) float terms[5][ROWS * COLUMNS];
  const Tile tile = find_tile(height, width, TILE_ROWS, TILE_COLUMNS);
  const Flow flow = {flows + tile.image * 2 * rows * columns, rows, columns, height, width};
  const Filter<float, R> window = {taps, radius, 1};
  const int left = tile.x - R, top = tile.y - R;
  warp_tile<ROWS + 2, COLUMNS + 2>(first + tile.image * height * width, second + tile.image * height * width, flow, left - 1, top - 1, pairs);
#pragma unroll 1
  for (int i = threadIdx.x; i < ROWS * COLUMNS; i += 256) {
    // A mirrored pixel that some window needs is no farther from it than its image, and so is in the tile.
    const int x = border_index(left + i % COLUMNS, width, MIRROR), y = border_index(top + i / COLUMNS, height, MIRROR);
    float own[5] = {};
    if (x >= left && x < left + COLUMNS && y >= top && y < top + ROWS) {
      add_terms<COLUMNS + 2>(pairs + (y - top + 1) * (COLUMNS + 2) + x - left + 1, constancy, own);
      add_motion(own, flow.at(x, y));
    }
#pragma unroll
    for (int k = 0; k < 5; k++) terms[k][i] = own[k];
  }
  __syncthreads();
  if (threadIdx.x < 5 * COLUMNS) {
    float *column = terms[threadIdx.x / COLUMNS] + threadIdx.x % COLUMNS, values[ROWS], sums[TILE_ROWS];
#pragma unroll
    for (int i = 0; i < ROWS; i++) values[i] = column[i * COLUMNS];
    weigh<R, 1>(values, window, sums);
#pragma unroll
    for (int i = 0; i < TILE_ROWS; i++) column[i * COLUMNS] = sums[i];
  }
  __syncthreads();
  const int row = threadIdx.x / (TILE_COLUMNS / RUN), column = threadIdx.x % (TILE_COLUMNS / RUN) * RUN;
  const Pixel p = pixel_at(tile.image, tile.x + column, tile.y + row, height, width);
  if (row >= TILE_ROWS || !p.inside) return;
  float pooled[5][RUN], us[RUN], vs[RUN];
#pragma unroll
  for (int k = 0; k < 5; k++) filter_run<R, 1>(terms[k] + row * COLUMNS + column, window, pooled[k]);
#pragma unroll
  for (int i = 0; i < RUN; i++) {
    const float2 old = flow.at(min(p.x + i, width - 1), p.y);
    const float2 solved = solve(pooled[0][i], pooled[1][i], pooled[2][i], pooled[3][i], pooled[4][i], old, damping);
    us[i] = solved.x, vs[i] = solved.y;
  }
  store_run(out + p.at(2), us, width - p.x);
  store_run(out + p.at(2) + p.plane, vs, width - p.x);
}

// The last stage alone, for wider windows.
__global__ void solve_pixels(const float* __restrict__ terms, const float* __restrict__ flow, float* out, int height, int width,
                             float damping) {
  const Pixel p = find_pixel(height, width);
  if (!p.inside) return;
  const float* own = terms + p.at(5);
  const float2 old = make_float2(flow[p.at(2)], flow[p.at(2) + p.plane]);
  const float2 solved = solve(own[0], own[p.plane], own[2 * p.plane], own[3 * p.plane], own[4 * p.plane], old, damping);
  out[p.at(2)] = solved.x, out[p.at(2) + p.plane] = solved.y;
}
