#include "common/common.cuh"

// Each pixel's gradient as its magnitude and its position among the bins.
template <class In>
__global__ void polar_gradients(const In* __restrict__ stack, float* polar, i64 total, int height, int width, int channels,
                                int bins, bool is_signed, float tie) {
  const i64 index = thread_index();
  if (index >= total) return;
  const int x = index % width, y = index / width % height;
  const In* own = stack + index * channels;
  const int left = (border_index(x - 1, width, MIRROR) - x) * channels, right = (border_index(x + 1, width, MIRROR) - x) * channels;
  const i64 row = (i64)width * channels, up = (border_index(y - 1, height, MIRROR) - y) * row, down = (border_index(y + 1, height, MIRROR) - y) * row;
  float dx = 0, dy = 0, best = 0;
  for (int c = 0; c < channels; c++) {
    const float across = (float)own[right + c] - (float)own[left + c], along = (float)own[down + c] - (float)own[up + c];
    const float square = across * across + along * along;
    if (square > tie * best && square < infinity()) dx = across, dy = along, best = square;
  }
  const float turns = atan2f(dy, dx) * (is_signed ? 0.159154943f : 0.318309886f);
  polar[2 * index] = 0.5f * sqrtf(best), polar[2 * index + 1] = (turns - floorf(turns)) * bins - 0.5f;
}

// A thread gathers one bin of one cell, so no atomics are needed and a cell's threads share their reads.
__global__ void gather_cells(const float* __restrict__ polar, float* out, i64 total, int height, int width, int cell, int bins) {
  const i64 index = thread_index();
  if (index >= total) return;
  const int rows = height / cell, columns = width / cell, bin = index % bins;
  const int left = index / bins % columns * cell, top = index / bins / columns % rows * cell;
  const float2* image = (const float2*)polar + index / bins / columns / rows * height * width;
  const float middle = 0.5f * (cell - 1), falloff = 1.f / cell;
  float sum = 0;
  for (int y = max(top - cell / 2, 0); y < min(top + cell + cell / 2, rows * cell); y++) {
    float across = 0;
    for (int x = max(left - cell / 2, 0); x < min(left + cell + cell / 2, columns * cell); x++) {
      const float2 gradient = image[y * width + x];
      const float distance = fabsf(gradient.y - bin);
      across += gradient.x * fmaxf(1 - fminf(distance, bins - distance), 0.f) * (1 - fabsf(x - left - middle) * falloff);
    }
    sum += across * (1 - fabsf(y - top - middle) * falloff);
  }
  out[index] = sum;
}

// A warp for each block of cells.
__global__ void normalize_each_block(const float* __restrict__ cells, float* out, i64 total, int height, int width, int bins,
                                     int block, float clip) {
  const i64 index = thread_index() / 32;
  if (index >= total) return;
  const int rows = height - block + 1, columns = width - block + 1, run = block * bins, size = block * run, lane = threadIdx.x % 32;
  const float* first = cells + ((index / columns / rows * height + index / columns % rows) * width + index % columns) * bins;
  auto at = [&](int i) { return first[(i64)(i / run) * width * bins + i % run]; };
  float squares = 0, clipped = 0;
  for (int i = lane; i < size; i += 32) squares += at(i) * at(i);
  const float top = clip * sqrtf(warp_sum(squares));
  for (int i = lane; i < size; i += 32) clipped += fminf(at(i), top) * fminf(at(i), top);
  const float length = sqrtf(warp_sum(clipped));
  for (int i = lane; i < size; i += 32) out[index * size + i] = fminf(at(i), top) / (length > 0 ? length : 1.f);
}
