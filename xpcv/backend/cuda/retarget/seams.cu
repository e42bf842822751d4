// Planes keep their pitch while they narrow.
#include "common/common.cuh"

constexpr int CLIMB = 32;  // rows
enum Energy { FORWARD, BACKWARD, MAP };  // in the order of seams.ENERGIES

template <class F> __device__ inline F gap(F a, F b) { return a > b ? a - b : b - a; }

__device__ inline float product(float a, float b) { return __fmul_rn(a, b); }  // never fused with the sum
__device__ inline double product(double a, double b) { return __dmul_rn(a, b); }

template <class T, class F>
__global__ void weigh_pixels(const T* __restrict__ stack, F* out, i64 total, int channels, Values<F, 4> weights, int count, F largest) {
  const i64 pixel = thread_index();
  if (pixel >= total) return;
  F sum = 0;
#pragma unroll
  for (int i = 0; i < 4; i++)
    if (i < count) sum += product(weights[i], (F)stack[pixel * channels + i]);
  out[pixel] = fabs(sum) < largest && (count == channels || stack[pixel * channels + count] != 0) ? sum : 0;
}

// One block finds a seam of one image, row by row. It reads the planes around the previous seam, and keeps
// what it read in one of two `copies`, so that closing the gap takes no pass of its own. The two rows of
// totals are in shared memory unless `spill` is given.
template <class F>
__device__ inline void trace_seam(const F* planes, const F* biases, const int* __restrict__ guides, F* copies, i8* turns, F* spill,
                                  int* seams, bool* left_over, int height, int pitch, int count, int step, int energy, F pull) {
  extern __shared__ double room[];
  __shared__ int leaders[1024];
  __shared__ i8 ahead[CLIMB * 2 * CLIMB];
  const int width = pitch - step, thread = threadIdx.x, threads = blockDim.x;
  const i64 plane = (i64)height * pitch, origin = blockIdx.x * plane, seam = ((i64)blockIdx.x * count + step) * height;
  const i64 copy = (biases ? 2 : 1) * plane;
  F* kept = copies + (2 * (i64)blockIdx.x + step % 2) * copy;
  const F* source = step < 2 ? planes + origin : kept + (step % 2 ? -copy : copy);
  const F* bias = !biases ? nullptr : step < 2 ? biases + origin : source + plane;
  const auto removed = [&](int y) { return step ? seams[seam - height + y] : pitch; };
  F *last = spill ? spill + (i64)blockIdx.x * 2 * pitch : (F*)room, *fresh = last + pitch;
  int cut = removed(0), cut_above = cut;
  for (int y = 0; y < height; y++) {
    const i64 line = (i64)y * pitch, at = origin + line;
    const F *row = source + line, *up = y ? row - pitch : row, *down = y + 1 < height ? row + pitch : row;
    const int cut_below = removed(min(y + 1, height - 1));
    for (int x = thread; x < width; x += threads) {
      const int before = max(x - 1, 0), after = min(x + 1, width - 1), here = x + (x >= cut);
      const F left = row[before + (before >= cut)], right = row[after + (after >= cut)], above = up[x + (x >= cut_above)];
      F own = energy == MAP ? row[here] : gap(right, left);
      if (energy == BACKWARD) own += gap(down[x + (x >= cut_below)], above);
      if (bias) own += bias[line + here];
      if (step == 0) left_over[at + x] = true;
      else kept[line + x] = row[here];
      if (step && bias) kept[plane + line + x] = bias[line + here];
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
    cut_above = cut, cut = cut_below;
  }
  int column = 0;
  for (int x = thread; x < width; x += threads) column = last[x] < last[column] ? x : column;
  leaders[thread] = column;
  __syncthreads();
  for (int half = 512; half > 0; half /= 2) {
    if (thread < half && thread + half < threads) {
      const int x = leaders[thread + half];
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

template <class F>
__global__ void __launch_bounds__(1024, 1) trace_seams(const F* planes, const F* biases, const int* __restrict__ guides, F* copies, i8* turns, F* spill,
                            int* seams, bool* left, int height, int pitch, int count, int first, int stop, int energy, F pull) {
  for (int step = first; step < stop; step++) trace_seam(planes, biases, guides, copies, turns, spill, seams, left, height, pitch, count, step, energy, pull);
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

template <class T> __device__ inline void put_mean(T* out, T a, T b) { *out = a; }  // types that are only copied
__device__ inline void put_mean(u8* out, u8 a, u8 b) { put(out, (a + b) / 2.f); }
__device__ inline void put_mean(u16* out, u16 a, u16 b) { put(out, (a + b) / 2.f); }
__device__ inline void put_mean(float* out, float a, float b) { *out = b - b == 0 ? a / 2 + b / 2 : a; }
__device__ inline void put_mean(double* out, double a, double b) { *out = b - b == 0 ? a / 2 + b / 2 : a; }

// A warp takes a row, 32 pixels at a time. Those that are not `left` are dropped, or doubled if the row grows.
template <class T>
__global__ void move_pixels(const T* __restrict__ stack, const bool* __restrict__ left, T* out, i64 rows, int width, int new_width,
                            int channels, bool blend, bool alpha) {
  const i64 row = thread_index() / 32;
  if (row >= rows) return;
  const int lane = threadIdx.x % 32, sign = new_width > width ? 1 : -1;
  for (int first = 0, passed = 0; first < width; first += 32) {
    const int x = first + lane;
    const bool on_seam = x < width && !left[row * width + x];
    const u32 seams = __ballot_sync(ALL_LANES, on_seam);
    const int to = x + sign * (passed + __popc(seams & ((1u << lane) - 1)));
    passed += __popc(seams);
    if (x >= width || (on_seam && sign < 0)) continue;
    const T *own = stack + (row * width + x) * channels, *beside = own + (x + 1 < width ? channels : 0);
    T* target = out + (row * new_width + to) * channels;
    const bool blends = blend && !(alpha && !(own[channels - 1] > 0 && beside[channels - 1] > 0));
    for (int channel = 0; channel < channels; channel++) {
      target[channel] = own[channel];
      if (on_seam) put_mean(target + channels + channel, own[channel], blends ? beside[channel] : own[channel]);
    }
  }
}
