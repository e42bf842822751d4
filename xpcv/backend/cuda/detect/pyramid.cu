#include "common/common.cuh"

__global__ void clear_plane(float* plane, i64 total) {
  if (thread_index() < total) plane[thread_index()] = threadIdx.x % 32 == 31;
}

// A warp for each cell, and a lane for each channel.
__global__ void normalize_cells(const float* __restrict__ cells, float* plane, i64 origin, int pitch, int rows, int columns,
                                const float* __restrict__ faint, float area, float clip) {
  const i64 cell = thread_index() / 32;
  if (cell >= (i64)rows * columns) return;
  const int lane = threadIdx.x % 32, x = cell % columns, y = cell / columns;
  float energy = 0;  // the first nine lanes take the cells around
  if (lane < 9) {
    const float* near = cells + 18 * ((i64)min(max(y + lane / 3 - 1, 0), rows - 1) * columns + min(max(x + lane % 3 - 1, 0), columns - 1));
    for (int i = 0; i < 9; i++) energy += (near[i] + near[i + 9]) * (near[i] + near[i + 9]);
  }
  const float* own = cells + 18 * cell;
  const float value = lane < 18 ? own[lane] : lane < 27 ? own[lane - 18] + own[lane - 9] : 0.f;
  float result = 0;
  for (int corner = 0; corner < 4; corner++) {
    float block = fmaxf(faint[0] * area * (faint[0] * area), 1e-36f);
    for (int i = 0; i < 4; i++) block += __shfl_sync(ALL_LANES, energy, (corner / 2 + i / 2) * 3 + corner % 2 + i % 2);
    const float view = fminf(value * rsqrtf(block), clip), texture = warp_sum(lane < 18 ? view : 0.f);
    result += lane == 27 + corner ? texture * 0.235702260f : 0.5f * view;
  }
  plane[32 * (origin + (i64)y * pitch + x) + lane] = result;
}
