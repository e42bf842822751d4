#include "features/peaks.cuh"

// Windows double, so that the many pixels which a near neighbour beats stop early.
template <class F> __device__ inline bool is_peak(const F* __restrict__ image, int height, int width, int x, int y, F floor, int radius) {
  const int index = y * width + x;
  const F own = image[index];
  bool leads = own > floor;
  for (int half = 0; leads && half < radius;) {
    half = min(radius, 2 * half + 1);
    const int left = max(x - half, 0), right = min(x + half, width - 1);
    for (int row = max(y - half, 0); leads && row <= min(y + half, height - 1); row++)
      for (int other = row * width + left; other <= row * width + right; other++)
        if (image[other] > own || (image[other] == own && other < index)) leads = false;
  }
  return leads;
}

// Blocks are 32 x 8, here and in the next kernel.
template <class F>
__global__ void mark_peaks(const F* __restrict__ planes, bool* out, int height, int width, const F* __restrict__ floor, int radius) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x >= width || y >= height) return;
  const i64 origin = tile.image * height * width;
  out[origin + y * width + x] = is_peak(planes + origin, height, width, x, y, floor[tile.image], radius);
}

// The compiler makes one atomic addition of those of a warp.
template <class F>
__global__ void append_peaks(const F* __restrict__ planes, int height, int width, const F* __restrict__ floor, int radius, int margin,
                             const bool* __restrict__ allowed, int capacity, int* pixels, int* counts) {
  const Tile tile = find_tile(height, width, 8, 32);
  const int x = tile.x + threadIdx.x, y = tile.y + threadIdx.y;
  if (x < margin || x >= width - margin || y < margin || y >= height - margin) return;
  const i64 origin = tile.image * height * width;
  if (is_peak(planes + origin, height, width, x, y, floor[tile.image], radius) && (!allowed || allowed[origin + y * width + x]))
    pixels[tile.image * capacity + atomicAdd(counts + tile.image, 1)] = y * width + x;
}

// A block of 256 for each image. A radix select finds the last key that is wanted, a byte at a time; the keys up to
// it are then sorted in shared memory, by a bitonic network. `room` is a power of two, and at least `count`.
__global__ void select_strongest(const float* __restrict__ planes, int size, const int* __restrict__ pixels, int capacity,
                                 const int* __restrict__ counts, int count, int room, int* out_pixels, float* out_values) {
  extern __shared__ u64 keys[];
  __shared__ int histogram[256], chosen_digit, before_digit, taken;
  const i64 image = blockIdx.x;
  const int thread = threadIdx.x, listed = counts[image], kept = min(listed, count);
  planes += image * size, pixels += image * capacity;
  auto key_at = [&](int i) { return strongest_first(planes[pixels[i]], pixels[i]); };

  u64 last = ~0ull;
  for (int shift = 56, wanted = count, tied = listed; tied > wanted; shift -= 8) {
    histogram[thread] = 0;
    __syncthreads();
    for (int i = thread; i < listed; i += 256) {
      const u64 key = key_at(i);
      if ((key ^ last) >> shift < 256) atomicAdd(histogram + (key >> shift & 255), 1);
    }
    __syncthreads();
    int before = 0;
    for (int digit = 0; digit < thread; digit++) before += histogram[digit];
    if (before < wanted && wanted <= before + histogram[thread]) chosen_digit = thread, before_digit = before;
    __syncthreads();
    last ^= (u64)(255 - chosen_digit) << shift, wanted -= before_digit, tied = histogram[chosen_digit];
    __syncthreads();
  }

  while (room / 2 >= max(kept, 1)) room /= 2;
  if (thread == 0) taken = 0;
  for (int i = kept + thread; i < room; i += 256) keys[i] = ~0ull;
  __syncthreads();
  for (int i = thread; i < listed; i += 256)
    if (const u64 key = key_at(i); key <= last) keys[atomicAdd(&taken, 1)] = key;
  __syncthreads();
  for (int run = 2; run <= room; run *= 2)
    for (int gap = run / 2; gap > 0; gap /= 2) {
      for (int pair = thread; pair < room / 2; pair += 256) {
        const int i = 2 * pair - (pair & (gap - 1));
        const u64 a = keys[i], b = keys[i + gap];
        if ((a > b) == !(i & run)) keys[i] = b, keys[i + gap] = a;
      }
      __syncthreads();
    }
  for (int i = thread; i < count; i += 256) {
    out_pixels[image * count + i] = i < kept ? (int)keys[i] : -1;
    out_values[image * count + i] = i < kept ? planes[(int)keys[i]] : 0.f;
  }
}

template <class F>
__global__ void refine_each_peak(const F* __restrict__ planes, int height, int width, const int* __restrict__ pixels, int count,
                                 i64 total, double* xy) {
  const i64 peak = thread_index();
  if (peak >= total) return;
  const int pixel = max(pixels[peak], 0), x = pixel % width, y = pixel / width;
  const double2 offset = peak_offset(planes + peak / count * height * width, height, width, x, y);
  xy[2 * peak] = x + offset.x, xy[2 * peak + 1] = y + offset.y;
}
