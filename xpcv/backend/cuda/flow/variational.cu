#include "flow/flow.cuh"

// Up to four sweeps on a 48 x 48 tile in shared memory, of which the middle 32 x 32 come out exact. Blocks are
// 24 x 24, and a thread keeps the equations of 2 x 2 pixels in registers, so that none idles in either colour.
// `steps` is the step so far, if any. The last launch adds the flow to it.
__global__ void __launch_bounds__(576) relax_tiles(const float* __restrict__ terms, const float* __restrict__ flow,
    const float* __restrict__ stiffness, const float* __restrict__ steps, float* out, int height, int width, float softness,
    int sweeps, float factor, bool last) {
  __shared__ float du[50][50], dv[50][50];
  const Tile tile = find_tile(height, width, 32, 32);
  const int right[4] = {1, 0, -1, 0}, down[4] = {0, 1, 0, -1};
  const int column = 2 * threadIdx.x + 1, row = 2 * threadIdx.y + 1, thread = threadIdx.y * 24 + threadIdx.x;
  if (thread > 0 && thread < 49)
    du[0][thread] = du[49][thread] = du[thread][0] = du[thread][49] = dv[0][thread] = dv[49][thread] = dv[thread][0] = dv[thread][49] = 0;
  float ties[4][4] = {}, m11[4] = {}, m12[4] = {}, m22[4] = {}, b1[4] = {}, b2[4] = {};
#pragma unroll
  for (int i = 0; i < 4; i++) {
    const Pixel p = pixel_at(tile.image, tile.x - 9 + column + i % 2, tile.y - 9 + row + i / 2, height, width);
    du[row + i / 2][column + i % 2] = p.inside && steps ? steps[p.at(2)] : 0;
    dv[row + i / 2][column + i % 2] = p.inside && steps ? steps[p.at(2) + p.plane] : 0;
    if (!p.inside) continue;
    const float *own = terms + p.at(5), *u = flow + p.at(2), *v = u + p.plane, *firmness = stiffness + p.at(1);
    float total = 0;
    b1[i] = own[3 * p.plane], b2[i] = own[4 * p.plane];
#pragma unroll
    for (int side = 0; side < 4; side++) {
      if (!pixel_at(0, p.x + right[side], p.y + down[side], height, width).inside) continue;
      const int other = down[side] * width + right[side];
      const float gap_u = u[other] - u[0], gap_v = v[other] - v[0];
      const float tie = fminf(firmness[0], firmness[other]) * (softness > 0 ? rsqrtf(gap_u * gap_u + gap_v * gap_v + softness * softness) : 1);
      ties[i][side] = tie, total += tie, b1[i] += tie * gap_u, b2[i] += tie * gap_v;
    }
    const float a11 = own[0], a12 = own[p.plane], a22 = own[2 * p.plane];
    const float scale = factor / fmaxf(determinant(a11, a12, a22, total), 1e-30f);
    m11[i] = (a22 + total) * scale, m12[i] = -a12 * scale, m22[i] = (a11 + total) * scale;
  }
  for (int sweep = 0; sweep < sweeps; sweep++)
#pragma unroll
    for (int colour = 0; colour < 2; colour++) {
      __syncthreads();
#pragma unroll
      for (int lower = 0; lower < 2; lower++) {
        const int i = 2 * lower + (lower ^ colour), y = row + lower, x = column + i % 2;
        float r1 = b1[i], r2 = b2[i];
#pragma unroll
        for (int side = 0; side < 4; side++)
          r1 += ties[i][side] * du[y + down[side]][x + right[side]], r2 += ties[i][side] * dv[y + down[side]][x + right[side]];
        du[y][x] = (1 - factor) * du[y][x] + m11[i] * r1 + m12[i] * r2;
        dv[y][x] = (1 - factor) * dv[y][x] + m12[i] * r1 + m22[i] * r2;
      }
    }
  __syncthreads();
  for (int i = thread; i < 32 * 32; i += 576) {
    const Pixel p = pixel_at(tile.image, tile.x + i % 32, tile.y + i / 32, height, width);
    if (!p.inside) continue;
    out[p.at(2)] = du[9 + i / 32][9 + i % 32] + (last ? flow[p.at(2)] : 0);
    out[p.at(2) + p.plane] = dv[9 + i / 32][9 + i % 32] + (last ? flow[p.at(2) + p.plane] : 0);
  }
}

__global__ void weaken_pixels(const float* __restrict__ planes, float* out, int height, int width, float smoothness, float edge) {
  const Pixel p = find_pixel(height, width);
  if (!p.inside) return;
  const auto at = [&](int right, int down) {
    return planes[p.image * p.plane + border_index(p.y + down, height, MIRROR) * width + border_index(p.x + right, width, MIRROR)];
  };
  const float x = 0.5f * (at(1, 0) - at(-1, 0)), y = 0.5f * (at(0, 1) - at(0, -1));
  out[p.at(1)] = smoothness / (1 + fminf(sqrtf(x * x + y * y) + 0 * at(0, 0), 1) / edge);  // fminf takes NaN for 1
}
