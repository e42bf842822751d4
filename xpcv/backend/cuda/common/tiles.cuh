// Parts of kernels that filter a tile: down from global memory into shared memory, then across from there.
// A thread holds a window of a column or a row in registers and makes several outputs from it.
#include "common/common.cuh"

// Half of a symmetric (`sign` 1) or antisymmetric (-1) filter, from the centre outward. R bounds the radius.
// The taps beyond `radius` are skipped, since a zero would still spread NaN.
template <class F, int R> struct Filter {
  const Values<F, R + 1>& taps;
  int radius;
  F sign;
};

// sums[i] is the filter at window[CENTER + i], with neighbours STEP apart. Opposite taps are paired as in
// `correlate_separable`, so that a flat image has exactly no derivative.
template <int CENTER, int STEP, class F, int R, int SIZE, int N>
__device__ __forceinline__ void weigh(const F (&window)[SIZE], const Filter<F, R>& filter, F (&sums)[N]) {
#pragma unroll
  for (int i = 0; i < N; i++) sums[i] = filter.taps[0] * window[CENTER + i];
#pragma unroll
  for (int k = 1; k <= R; k++) {
    if (k > filter.radius) break;
#pragma unroll
    for (int i = 0; i < N; i++) sums[i] += filter.taps[k] * (window[CENTER + i + k * STEP] + filter.sign * window[CENTER + i - k * STEP]);
  }
}

// A row of a stack is one run of width * channels elements. This folds any position into it.
__device__ inline int fold_element(int element, int width, int channels, int border) {
  if (element >= 0 && element < width * channels) return element;
  const int x = (element >= 0 ? element : element - channels + 1) / channels;
  return border_index(x, width, border) * channels + element - x * channels;
}

// SIZE rows from `top`, folded into the image for `load_column`. All threads of a one-dimensional block call it.
// Inner tiles need none and get null, so they run no border code.
template <int SIZE> __device__ inline const int* fold_rows(int top, int height, int border) {
  __shared__ int rows[SIZE];
  if (top >= 0 && top + SIZE <= height) return nullptr;
  for (int i = threadIdx.x; i < SIZE; i += blockDim.x) rows[i] = border_index(top + i, height, border);
  __syncthreads();
  return rows;
}

// Rows top..top + SIZE of a column of an image, or its `folded` rows. Neighbouring threads take neighbouring columns.
template <class In, class F, int SIZE>
__device__ __forceinline__ void load_column(const In* __restrict__ column, u32 span, int top, const int* folded, F (&window)[SIZE]) {
  if (folded) {
#pragma unroll
    for (int i = 0; i < SIZE; i++) window[i] = column[(u64)(u32)folded[i] * span];
  } else {
    column += (i64)top * span;
#pragma unroll
    for (int i = 0; i < SIZE; i++, column += span) window[i] = *column;
  }
}

// Filters one column of an image into ROWS rows of shared memory, PITCH apart. The first is row `top`.
template <int ROWS, int PITCH, class In, class F, int R>
__device__ __forceinline__ void filter_column(const In* __restrict__ column, int span, int top, int height, int border,
                                              const Filter<F, R>& filter, F* shared) {
  F window[ROWS + 2 * R], sums[ROWS];
  load_column(column, span, top - R, fold_rows<ROWS + 2 * R>(top - R, height, border), window);
  weigh<R, 1>(window, filter, sums);
#pragma unroll
  for (int i = 0; i < ROWS; i++) shared[i * PITCH] = sums[i];
}

// N values that move with as few instructions as their size allows.
template <class T, int N> struct alignas(sizeof(T) * N % 16 == 0 ? 16 : sizeof(T) * N % 8 == 0 ? 8 : sizeof(T) * N % 4 == 0 ? 4 : sizeof(T)) Run {
  T items[N];
};

// Filters N neighbouring elements of a row in shared memory. `first`, aligned to 16 bytes, lies MARGIN before
// them. Rows whose pitch is 4 more than a multiple of 8 can be read in pairs, 8 outputs a lane, with no bank conflict.
template <int MARGIN, int STEP, class F, int R, int N>
__device__ __forceinline__ void filter_run(const F* first, const Filter<F, R>& filter, F (&sums)[N]) {
  const Run<F, N + 2 * MARGIN> window = *(const Run<F, N + 2 * MARGIN>*)first;
  weigh<MARGIN, STEP>(window.items, filter, sums);
}

// Stores the first `count` of N values, rounded as by `put`: as whole words where the address allows.
template <class Out, class F, int N> __device__ __forceinline__ void store_run(Out* out, const F (&values)[N], int count) {
  Run<Out, N> run;
#pragma unroll
  for (int i = 0; i < N; i++) put(run.items + i, values[i]);
  if (count >= N && (u64)out % alignof(Run<Out, N>) == 0) {
    *(Run<Out, N>*)out = run;
    return;
  }
#pragma unroll
  for (int i = 0; i < N; i++)
    if (i < count) out[i] = run.items[i];
}
