#include "common/common.cuh"

// Blocks are 32 x 8.
__global__ void steepest_pixels(const float* __restrict__ planes, float* out, int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 plane = (i64)height * width, origin = tile.image * 3 * plane;
  const int left = border_index(x - 1, width, MIRROR), right = border_index(x + 1, width, MIRROR);
  const int up = border_index(y - 1, height, MIRROR), down = border_index(y + 1, height, MIRROR);
  float dx = 0, dy = 0, square = -1;
  for (int channel = 0; channel < 3; channel++) {
    const float* p = planes + origin + channel * plane;
    const float a = 0.5f * (p[y * width + right] - p[y * width + left]), b = 0.5f * (p[down * width + x] - p[up * width + x]);
    if (a * a + b * b > square) dx = a, dy = b, square = a * a + b * b;
  }
  const float inverse = 1 / (square + 1e-12f);
  float* result = out + origin + y * width + x;
  result[0] = sqrtf(square), result[plane] = (dx * dx - dy * dy) * inverse, result[2 * plane] = 2 * dx * dy * inverse;
}

__global__ void luv_pixels(const float* __restrict__ colors, float* out, i64 total, int pixels, Values<float, 9> m) {
  if (thread_index() >= total) return;
  const i64 at = thread_index() + thread_index() / pixels * 2 * pixels;
  const float red = colors[at], green = colors[at + pixels], blue = colors[at + 2 * (i64)pixels];
  const float x = m[0] * red + m[1] * green + m[2] * blue, y = m[3] * red + m[4] * green + m[5] * blue;
  const float z = m[6] * red + m[7] * green + m[8] * blue, scale = 13 / (x + 15 * y + 3 * z + 1e-6f);
  const float lightness = y > 0.008856f ? 1.16f / 2.7f * cbrtf(y) - 0.16f / 2.7f : 9.033f / 2.7f * y;
  out[at] = lightness;
  out[at + pixels] = lightness * (4 * x * scale - 13 * 0.197833f) + 0.35f;
  out[at + 2 * (i64)pixels] = lightness * (9 * y * scale - 13 * 0.468331f) + 0.55f;
}

// `height` and `width` are those of the result from here on. The context is the small colours and the texture.
__global__ void halve_pixels(const float* __restrict__ luv, const float* __restrict__ gradient, float* small, float* context,
                             int height, int width) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 plane = (i64)height * width, fine = 12 * tile.image * plane + 4 * y * width + 2 * x;
#pragma unroll
  for (int k = 0; k < 4; k++) {
    const float* p = k < 3 ? luv + fine + 4 * k * plane : gradient + fine;
    const float mean = 0.25f * ((p[0] + p[2 * width]) + (p[1] + p[2 * width + 1]));
    if (k < 3) small[(3 * tile.image + k) * plane + y * width + x] = mean;
    context[(4 * tile.image + k) * plane + y * width + x] = k < 3 ? mean : sqrtf(mean);
  }
}

// Adds the five planes of `oriented_gradients` at one pixel.
__device__ inline void add_orientations(const float* gradient, i64 plane, float surround, float gain, float floor, float* sums) {
  const float magnitude = gain * gradient[0] / (surround + floor);
  sums[0] += magnitude;
#pragma unroll
  for (int k = 1; k <= 2; k++) {
    const float part = magnitude * gradient[k * plane] * fabsf(gradient[k * plane]);
    sums[2 * k - 1] += fmaxf(part, 0), sums[2 * k] += fmaxf(-part, 0);
  }
}

// All 20 kinds of feature, as planes with a symmetric margin. `derivatives` is (scale, axis, B, 4, H, W).
__global__ void gather_kinds(const float* __restrict__ context, const float* __restrict__ fine, const float* __restrict__ fine_surround,
                             const float* __restrict__ coarse, const float* __restrict__ coarse_surround,
                             const float* __restrict__ derivatives, float* out, int count, int height, int width, int margin,
                             float gain, float floor, Values<float, 3> context_gains) {
  const int rows = height + 2 * margin, columns = width + 2 * margin;
  const Tile tile = find_tile(rows, columns, 8, 32);
  const int column = tile.x + threadIdx.x, row = tile.y + threadIdx.y;
  if (column >= columns || row >= rows) return;
  const int x = border_index(column - margin, width, SYMMETRIC), y = border_index(row - margin, height, SYMMETRIC), at = y * width + x;
  const i64 plane = (i64)height * width, origin = tile.image * plane;
  float kinds[20] = {};
#pragma unroll
  for (int k = 0; k < 4; k++) {
    kinds[k < 3 ? k : 13] = context[4 * origin + k * plane + at];
    const int quarter = (2 * y + k / 2) * 2 * width + 2 * x + k % 2;
    add_orientations(fine + 12 * origin + quarter, 4 * plane, fine_surround[4 * origin + quarter], gain / 4, floor, kinds + 3);
  }
  add_orientations(coarse + 3 * origin + at, plane, coarse_surround[origin + at], gain, floor, kinds + 8);
#pragma unroll
  for (int scale = 0; scale < 2; scale++) {
    const float *dx = derivatives + 8 * scale * (count * plane) + 4 * origin + at, *dy = dx + 4 * (count * plane);
    const auto energy = [&](int k) { return dx[k * plane] * dx[k * plane] + dy[k * plane] * dy[k * plane]; };
    kinds[14 + 3 * scale] = context_gains[0] * sqrtf(energy(0));
    kinds[15 + 3 * scale] = context_gains[1] * sqrtf(energy(1) + energy(2));
    kinds[16 + 3 * scale] = context_gains[2] * sqrtf(energy(3));
  }
#pragma unroll
  for (int k = 0; k < 20; k++) out[((20 * tile.image + k) * rows + row) * columns + column] = kinds[k];
}

// From (blur, B, kinds, pixels) to (B, pixels, 2 * kinds + 1), whose last channel is zero.
__global__ void interleave_kinds(const u16* __restrict__ blurred, u16* out, i64 total, int count, int pixels, int kinds) {
  const i64 index = thread_index();
  if (index >= total) return;
  const i64 pixel = index / (2 * kinds + 1);
  const int channel = index - pixel * (2 * kinds + 1);
  out[index] = channel == 2 * kinds ? 0 : blurred[((channel / kinds * count + pixel / pixels) * kinds + channel % kinds) * pixels + pixel % pixels];
}
