// Planes keep their pitch while they narrow.
#include "common/common.cuh"

constexpr int CLIMB = 32;  // rows
enum Energy { FORWARD, BACKWARD, MAP };  // in the order of seams.ENERGIES

template <class F> __device__ inline F gap(F a, F b) { return a > b ? a - b : b - a; }

// One block for each image, row by row. The two rows of totals are in shared memory unless `spill` is given.
template <class F>
__global__ void __launch_bounds__(1024, 1) trace_seam(const F* __restrict__ planes, const F* __restrict__ biases, const int* __restrict__ guides,
                           i8* turns, F* spill, int* seams, int height, int pitch, int count, int step, int energy, F pull) {
  extern __shared__ double room[];
  __shared__ int leaders[1024];
  __shared__ i8 ahead[CLIMB * 2 * CLIMB];
  const int width = pitch - step, thread = threadIdx.x, threads = blockDim.x;
  const i64 origin = (i64)blockIdx.x * height * pitch, seam = ((i64)blockIdx.x * count + step) * height;
  F *last = spill ? spill + (i64)blockIdx.x * 2 * pitch : (F*)room, *fresh = last + pitch;
  for (int y = 0; y < height; y++) {
    const i64 at = origin + (i64)y * pitch;
    const F *row = planes + at, *up = y ? row - pitch : row, *down = y + 1 < height ? row + pitch : row;
    for (int x = thread; x < width; x += threads) {
      const F left = row[max(x - 1, 0)], right = row[min(x + 1, width - 1)], above = up[x];
      F own = energy == MAP ? row[x] : gap(right, left);
      if (energy == BACKWARD) own += gap(down[x], above);
      if (biases) own += biases[at + x];
      if (guides) own += pull * (F)abs(x - guides[seam + y]);
      if (y > 0) {
        const F from_left = x > 0 ? last[x - 1] + (energy == FORWARD ? gap(above, left) : 0) : infinity();
        const F from_right = x + 1 < width ? last[x + 1] + (energy == FORWARD ? gap(above, right) : 0) : infinity();
        const F sideways = from_right < from_left ? from_right : from_left;
        turns[at + x] = sideways < last[x] ? (from_right < from_left ? 1 : -1) : 0;
        own += sideways < last[x] ? sideways : last[x];
      }
      fresh[x] = own;
    }
    __syncthreads();
    F* done = fresh;
    fresh = last, last = done;
  }
  int column = 0;
  for (int x = thread; x < width; x += threads) column = last[x] < last[column] ? x : column;
  leaders[thread] = column;
  __syncthreads();
  for (int step = 512; step > 0; step /= 2) {
    if (thread < step && thread + step < threads) {
      const int x = leaders[thread + step];
      if (last[x] < last[column] || (last[x] == last[column] && x < column)) leaders[thread] = column = x;
    }
    __syncthreads();
  }
  // The way back is a chain of reads, so the block fetches all the turns that the next rows could need.
  for (int bottom = height - 1; bottom >= 0; bottom -= CLIMB) {
    const int left = leaders[0] - CLIMB;
    for (int i = thread; i < CLIMB * 2 * CLIMB; i += threads) {
      const int y = bottom - i / (2 * CLIMB), x = left + i % (2 * CLIMB);
      ahead[i] = y > 0 && x >= 0 && x < width ? turns[origin + (i64)y * pitch + x] : 0;
    }
    __syncthreads();
    for (int i = 0; thread == 0 && i < CLIMB && i <= bottom; i++) {
      seams[seam + bottom - i] = column;
      leaders[0] = column += ahead[i * 2 * CLIMB + column - left];
    }
    __syncthreads();
  }
}

// One thread for each pixel. `planes` holds the images, followed by their biases if there are any.
template <class F>
__global__ void close_seam(const F* __restrict__ planes, F* out, const int* __restrict__ seams, i64 total, int images, int height,
                           int pitch, int count, int step) {
  const i64 pixel = thread_index(), row = pixel / pitch;
  const int x = (int)(pixel - row * pitch);
  if (pixel >= total || x >= pitch - step - 1) return;
  out[pixel] = planes[pixel + (x >= seams[(row / height % images * count + step) * height + row % height])];
}

// One thread for each pixel of each seam, which undoes the earlier removals to find its first column.
__global__ void mark_seams(const int* __restrict__ seams, bool* left, i64 total, int height, int pitch, int count) {
  const i64 item = thread_index();
  if (item >= total) return;
  const i64 image = item / height / count;
  int column = seams[item];
  for (i64 earlier = item - height; earlier >= image * count * height; earlier -= height) column += seams[earlier] <= column;
  left[(image * height + item % height) * pitch + column] = false;
}
