#include "color/sums.cuh"

// A table serves `size` pixels, in `each` blocks.
template <class In, class Out>
__global__ void look_up_pixels(const In* __restrict__ pixels, i64 size, int each, const Out* __restrict__ table, int entries, Out* out) {
  const i64 image = blockIdx.x / each, first = (i64)(blockIdx.x % each) * 4 * blockDim.x + threadIdx.x;
  pixels += image * size, out += image * size, table += image * entries;
#pragma unroll
  for (int i = 0; i < 4; i++)
    if (first + i * blockDim.x < size) out[first + i * blockDim.x] = table[pixels[first + i * blockDim.x]];
}

// A block for each image, in which a thread has a run of the values. With `stretches`, the two fractions give the ends of a line.
template <class T>
__global__ void make_table(const i64* __restrict__ counts, int size, bool stretches, double dark, double bright, double black, double white, T* out) {
  __shared__ i64 sums[THREADS];
  __shared__ int ends[4];  // the values of the pixels at the fractions, and the extremes
  counts += (i64)blockIdx.x * size, out += (i64)blockIdx.x * size;
  const int run = size / THREADS, first = threadIdx.x * run;
  i64 own = 0;
  for (int i = 0; i < run; i++) own += counts[first + i];
  const i64 before = running_sum(own, sums) - own, total = sums[THREADS - 1];
  const i64 ranks[4] = {(i64)rint(dark * (total - 1)), (i64)rint(bright * (total - 1)), 0, total - 1};
  i64 running = before;
  for (int value = first; value < first + run; running += counts[value++])
#pragma unroll
    for (int i = 0; i < 4; i++)
      if (running <= ranks[i] && ranks[i] < running + counts[value]) ends[i] = value;
  __syncthreads();
  const int low = ends[ends[1] > ends[0] ? 0 : 2], high = ends[ends[1] > ends[0] ? 1 : 3];
  const i64 darkest = counts[ends[2]];
  running = before;
  for (int value = first; value < first + run; value++) {
    running += counts[value];
    const double rise = stretches ? (white - black) * fmin(fmax((double)(value - low) / (high - low), 0.), 1.)
                                  : (running - darkest) * (white - black) / (total - darkest);
    out[value] = high > low ? (T)rint(fmin(fmax(black + rise, 0.), size - 1.)) : (T)value;
  }
}
