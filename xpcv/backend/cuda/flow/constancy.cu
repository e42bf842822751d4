#include "flow/constancy.cuh"

constexpr int SIDE = 32, PITCH = SIDE + 2;

// The terms of a tile, for a step or for the `whole` flow. `resized`, if any, gets the flow at the frames' size.
__global__ void __launch_bounds__(256) linearize_tiles(const float* __restrict__ first, const float* __restrict__ second,
    const float* __restrict__ flows, float* out, float* resized, int rows, int columns, int height, int width,
    Values<float, 4> constancy, bool whole) {
  __shared__ float2 pairs[PITCH * PITCH];
  const Tile tile = find_tile(height, width, SIDE, SIDE);
  const Flow flow = {flows + tile.image * 2 * rows * columns, rows, columns, height, width};
  warp_tile<PITCH, PITCH>(first + tile.image * height * width, second + tile.image * height * width, flow, tile.x - 1, tile.y - 1, pairs);
#pragma unroll 1
  for (int i = threadIdx.x; i < SIDE * SIDE; i += 256) {
    const Pixel p = pixel_at(tile.image, tile.x + i % SIDE, tile.y + i / SIDE, height, width);
    if (!p.inside) continue;
    float terms[5] = {};
    add_terms<PITCH>(pairs + (i / SIDE + 1) * PITCH + i % SIDE + 1, constancy, terms);
    const float2 motion = flow.at(p.x, p.y);
    if (whole) add_motion(terms, motion);
    if (resized) resized[p.at(2)] = motion.x, resized[p.at(2) + p.plane] = motion.y;
#pragma unroll
    for (int k = 0; k < 5; k++) out[p.at(5) + k * p.plane] = terms[k];
  }
}
