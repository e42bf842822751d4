#include "common/common.cuh"

// A thread's element, in blocks of 32 x 8, and the values of its channel around it.
template <class T> struct Window {
  const T* plane;
  i64 index;
  int x, y, height, width, channels, border;
  __device__ Window(const T* source, int height, int width, int channels, int border)
      : height(height), width(width), channels(channels), border(border) {
    const Tile tile = find_tile(height, width * channels, 8, 32);
    const int element = tile.x + threadIdx.x;
    x = element / channels, y = tile.y + threadIdx.y;
    plane = source + tile.image * height * width * channels + element % channels;
    index = (tile.image * height + y) * width * channels + element;
  }
  __device__ bool exists() const { return x < width && y < height; }
  __device__ int row(int down) const { return border_index(y + down, height, border) * width; }
  __device__ int column(int right) const { return border_index(x + right, width, border); }
  __device__ T at(int pixel) const { return __ldg(plane + (i64)pixel * channels); }
};

template <class T> __device__ inline void put_in_order(T& a, T& b) {
  const T low = a < b ? a : b;
  b = a < b ? b : a, a = low;
}

// Forgetful selection (Perrot, Domas and Couturier 2014), in registers and with no branch: of just over half
// the values, neither extreme is the median, so both make way for one more.
template <class T, int SIDE>
__global__ void median_in_registers(const T* __restrict__ source, T* out, int height, int width, int channels, int border) {
  const Window<T> window(source, height, width, channels, border);
  if (!window.exists()) return;
  constexpr int HELD = SIDE * SIDE / 2 + 2;
  T held[HELD], spoilt = 0;
  int rows[SIDE], columns[SIDE];
#pragma unroll
  for (int i = 0; i < SIDE; i++) rows[i] = window.row(i - SIDE / 2), columns[i] = window.column(i - SIDE / 2);
  auto read = [&](int i) {
    const T value = window.at(rows[i / SIDE] + columns[i % SIDE]);
    if (value != value) spoilt = value;
    return value;
  };
#pragma unroll
  for (int i = 0; i < HELD; i++) held[i] = read(i);
#pragma unroll
  for (int first = 0; first < HELD - 2; first++) {
    if (first) held[HELD - 1] = read(HELD - 1 + first);
#pragma unroll
    for (int i = 0; i < (HELD - first) / 2; i++) put_in_order(held[first + i], held[HELD - 1 - i]);
#pragma unroll
    for (int i = 1; i < (HELD - first + 1) / 2; i++) {
      put_in_order(held[first], held[first + i]);
      put_in_order(held[HELD - 1 - i], held[HELD - 1]);
    }
  }
  out[window.index] = spoilt != spoilt ? spoilt : held[HELD - 2];
}

// Quickselect without storage: each pass ranks a pivot and draws the next from the values still in play.
template <class T>
__global__ void median_by_pivots(const T* __restrict__ source, T* out, int height, int width, int channels, int border, int rows, int columns) {
  const Window<T> window(source, height, width, channels, border);
  if (!window.exists()) return;
  const int rank = rows * columns / 2;
  T pivot = source[window.index], low = pivot, high = pivot;
  bool has_low = false, has_high = false;
  for (u32 draw = 1;;) {
    int below = 0, equal = 0;
    u32 lower_ticket = 0, higher_ticket = 0;
    T lower = pivot, higher = pivot;
    for (int y = 0; y < rows; y++)
      for (int x = 0, row = window.row(y - rows / 2); x < columns; x++) {
        const T value = window.at(row + window.column(x - columns / 2));
        if (value != value) {
          out[window.index] = value;
          return;
        }
        draw = draw * 1664525u + 1013904223u;
        below += value < pivot, equal += value == pivot;
        if (value < pivot && (!has_low || value > low) && draw >= lower_ticket) lower = value, lower_ticket = draw;
        if (value > pivot && (!has_high || value < high) && draw >= higher_ticket) higher = value, higher_ticket = draw;
      }
    if (below <= rank && rank < below + equal) break;
    if (rank < below) high = pivot, has_high = true, pivot = lower;
    else low = pivot, has_low = true, pivot = higher;
  }
  out[window.index] = pivot;
}
