// Dense flow. Flow is (B, 2, H, W) and the data terms are (B, 5, H, W).
#include "common.cuh"

// The pixel of a thread in 32 x 8 blocks. `at(planes)` is its place in an array of so many planes an image.
struct Pixel {
  i64 image, plane;
  int x, y, index;
  bool inside;
  __device__ i64 at(int planes) const { return image * planes * plane + index; }
};
__device__ inline Pixel pixel_at(i64 image, int x, int y, int height, int width) {
  const bool inside = x >= 0 && x < width && y >= 0 && y < height;
  return {image, (i64)height * width, x, y, inside ? y * width + x : 0, inside};
}
__device__ inline Pixel find_pixel(int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  return pixel_at(tile.image, tile.x + threadIdx.x, tile.y + threadIdx.y, height, width);
}

__device__ inline float cubic(float t, float a, float b, float c, float d) {
  const float s = 1 - t;
  return -0.5f * t * s * (s * a + t * d) + ((1.5f * t - 2.5f) * t * t + 1) * b + ((1.5f * s - 2.5f) * s * s + 1) * c;
}

__global__ void pull_pixels(const float* __restrict__ padded, const float* __restrict__ flow, float* out, int height, int width) {
  const Pixel p = find_pixel(height, width);
  if (!p.inside) return;
  const float u = flow[p.at(2)], v = flow[p.at(2) + p.plane], left = p.x + floorf(u), top = p.y + floorf(v);
  float value = not_a_number();
  if (left >= -1 && left < width && top >= -1 && top < height) {
    const float* row = padded + (p.image * (height + 6) + (int)top + 2) * (width + 6) + (int)left + 2;
    float rows[4];
#pragma unroll
    for (int i = 0; i < 4; i++, row += width + 6) rows[i] = cubic(u - floorf(u), row[0], row[1], row[2], row[3]);
    value = cubic(v - floorf(v), rows[0], rows[1], rows[2], rows[3]);
  }
  out[p.at(1)] = value;
}

__device__ inline void add_constraint(float* terms, float weight, float x, float y, float t) {
  terms[0] += weight * x * x, terms[1] += weight * x * y, terms[2] += weight * y * y;
  terms[3] -= weight * x * t, terms[4] -= weight * y * t;
}

// `softness` and `least` come squared.
__global__ void pose_terms(const float* __restrict__ first, const float* __restrict__ warped, const float* __restrict__ flow, float* out,
                           int height, int width, float brightness, float gradient, float softness, float least) {
  const Pixel p = find_pixel(height, width);
  if (!p.inside) return;
  float terms[5] = {};
  if (p.x > 0 && p.x < width - 1 && p.y > 0 && p.y < height - 1) {
    const float *a = first + p.at(1), *b = warped + p.at(1);
    const auto mean = [&](int step) { return 0.5f * (a[step] + b[step]); };
    const auto change = [&](int step) { return b[step] - a[step]; };
    const float x = 0.5f * (mean(1) - mean(-1)), y = 0.5f * (mean(width) - mean(-width)), t = change(0);
    const float xx = mean(1) + mean(-1) - 2 * mean(0), yy = mean(width) + mean(-width) - 2 * mean(0);
    const float xy = 0.25f * (mean(width + 1) + mean(-width - 1) - mean(width - 1) - mean(1 - width));
    if (fabsf(xx + xy + yy) <= LARGEST) {
      const float scale = 1 / (x * x + y * y + least);
      add_constraint(terms, softness > 0 ? brightness * scale * rsqrtf(scale * t * t + softness) : brightness, x, y, t);
      if (softness > 0) {
        const float xt = 0.5f * (change(1) - change(-1)), yt = 0.5f * (change(width) - change(-width));
        const float across = 1 / (xx * xx + xy * xy + least), down = 1 / (xy * xy + yy * yy + least);
        const float weight = gradient * rsqrtf(across * xt * xt + down * yt * yt + softness);
        add_constraint(terms, weight * across, xx, xy, xt);
        add_constraint(terms, weight * down, xy, yy, yt);
      }
      if (flow) {
        const float u = flow[p.at(2)], v = flow[p.at(2) + p.plane];
        terms[3] += terms[0] * u + terms[1] * v, terms[4] += terms[1] * u + terms[2] * v;
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 5; i++) out[p.at(5) + i * p.plane] = terms[i];
}

__device__ inline float determinant(float a11, float a12, float a22, float lift) {
  return fmaxf(a11 * a22 - a12 * a12, 0) + lift * (a11 + a22 + lift);
}

__global__ void solve_pixels(const float* __restrict__ terms, const float* __restrict__ flow, float* out, int height, int width,
                             float damping) {
  const Pixel p = find_pixel(height, width);
  if (!p.inside) return;
  const float* own = terms + p.at(5);
  const float a11 = own[0], a12 = own[p.plane], a22 = own[2 * p.plane], u = flow[p.at(2)], v = flow[p.at(2) + p.plane];
  const float r1 = own[3 * p.plane] - a11 * u - a12 * v, r2 = own[4 * p.plane] - a12 * u - a22 * v;
  const float scale = 1 / determinant(a11, a12, a22, damping);
  out[p.at(2)] = u + ((a22 + damping) * r1 - a12 * r2) * scale;
  out[p.at(2) + p.plane] = v + ((a11 + damping) * r2 - a12 * r1) * scale;
}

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
